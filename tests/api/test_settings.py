from pathlib import Path

import pytest

import shapedoctor
from shapedoctor.api.settings import Settings, parse_settings
from tests.support.prototxt import saved, twin_branches


@pytest.mark.parametrize(
    "typed",
    [
        "1,3,8,8",
        "1x3x8x8",
        "1×3×8×8",
        "(1, 3, 8, 8)",
        "[1 3 8 8]",
        "1，3，8，8",
        (1, 3, 8, 8),
        ["1,3,8,8"],
    ],
)
def test_a_shape_may_be_typed_as_people_type_it(typed):
    assert parse_settings({"input": typed}).inputs == {"0": (1, 3, 8, 8)}


@pytest.mark.parametrize("typed", [["a=1,2", "b=3"], {"a": (1, 2), "b": "3"}])
def test_inputs_may_be_named(typed):
    assert parse_settings({"input": typed}).inputs == {"a": (1, 2), "b": (3,)}


@pytest.mark.parametrize(
    "settings",
    [
        {"input": "1,x"},
        {"input": "0,3"},
        {"batch_size": 0},
        {"phase": "eval"},
        {"ignore": "concatt"},
    ],
)
def test_a_bad_value_is_refused_with_an_example(settings):
    with pytest.raises(ValueError, match="write it like"):
        parse_settings(settings)


def test_every_typed_keyword_is_parsed():
    assert parse_settings(dict.fromkeys(Settings.__annotations__)) == parse_settings({})


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "nets").mkdir()
    saved(tmp_path / "nets", twin_branches(size=9))
    monkeypatch.chdir(tmp_path / "nets")
    return lambda table: (tmp_path / "pyproject.toml").write_text(table, "utf-8-sig")


def test_pyproject_gives_inputs_and_a_keyword_overrides_it(project):
    project('[tool.shapedoctor]\ninputs = ["data=1,8,10,10"]\n')

    assert shapedoctor.check("net.prototxt").exit_code == 0
    assert shapedoctor.check("net.prototxt", input="1,8,11,11").exit_code == 1


def test_a_table_for_some_files_ignores_codes_there_and_says_so(project):
    project('[tool.shapedoctor.files."nets/net.*"]\nignore = ["concat"]\n')
    other = saved(Path(), twin_branches(size=9), "other.prototxt")

    assert "1 finding ignored" in shapedoctor.check("net.prototxt").checked[-1]
    assert shapedoctor.check(other).exit_code == 1


@pytest.mark.parametrize("pattern", ["./nets/*", "nets", "nets/", "nets/**/*.prototxt", "**/net.*"])
def test_files_may_be_named_as_in_other_tools(project, pattern):
    project(f'[tool.shapedoctor.files."{pattern}"]\nignore = ["concat"]\n')
    assert shapedoctor.check("net.prototxt").exit_code == 0


def test_a_pyproject_without_the_table_does_not_hide_one_further_up(project):
    project('[tool.shapedoctor]\nignore = ["concat"]\n')
    Path("pyproject.toml").write_text('[project]\nname = "nets"\n')

    assert shapedoctor.check("net.prototxt").exit_code == 0


@pytest.mark.parametrize("streams", ['["x:3"]', '"x:3"', "{ x = 3 }"])
def test_pyproject_gives_streams(project, tmp_path, streams):
    project(f"[tool.shapedoctor]\nstreams = {streams}\n")
    assert shapedoctor.check(saved(tmp_path, "|x 1 2\n", "a.ctf")).exit_code == 1


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ('inptus = "1"', "unknown option inptus"),
        ('loss = "evil.py:f"', "only on the command line"),
        ('format = "json"', "only on the command line"),
        ('files = ["a.ctf"]', "files must be a table"),
        ("streams-from = 3", "write it like train.py"),
    ],
)
def test_a_bad_table_names_the_file_and_the_key(project, table, reason):
    project(f"[tool.shapedoctor]\n{table}\n")
    with pytest.raises(ValueError, match=f"pyproject.toml: .*{reason}"):
        shapedoctor.check("net.prototxt")
