import json
import os
import pty
import random
import re
import subprocess
import sys
import time

import pytest
from PIL import Image

from tests.support.command import shapedoctor, shapedoctor_json
from tests.support.prototxt import layer, residual, saved, twin_branches

UNUSABLE = {
    "missing": (None, "no such file"),
    "empty": (b"", "is empty"),
    "blank": (b"\r\n \n", "is empty"),
    "binary": (random.Random(0).randbytes(4000), "binary"),
}


@pytest.mark.parametrize("name", ["net.prototxt", "data.ctf", "thing"])
@pytest.mark.parametrize("case", UNUSABLE)
def test_an_unusable_target_gets_one_line_and_exit_2(tmp_path, case, name):
    content, reason = UNUSABLE[case]
    if content is not None:
        (tmp_path / name).write_bytes(content)

    result = shapedoctor("check", name, cwd=tmp_path)

    [line] = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (2, "")
    assert name in line
    assert reason in line


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("check notes.txt", "no model, data file or image list"),
        ("check notes.txt --frmat json", "unrecognised arguments"),
        ("check net.prototxt --output net.prototxt", "would overwrite"),
        ("check net.prototxt --output .", "it is a folder"),
        ("check net.prototxt --output absent/report.json", "folder does not exist"),
        ("fix net.prototxt --output ./net.prototxt", "would overwrite"),
        ("fix net.prototxt --output .", "it is a folder"),
        ("fix net.prototxt --output -", "needs a file name"),
        ("fix net.prototxt --pick 99", "--pick must be"),
        ("sizes net.prototxt --range 9:1", "FIRST:LAST"),
        ("check", "required"),
    ],
)
def test_bad_usage_gets_one_line_and_exit_2(tmp_path, words, reason):
    saved(tmp_path, "Dear diary", "notes.txt")
    saved(tmp_path, twin_branches())

    result = shapedoctor(*words.split(), cwd=tmp_path)

    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert reason in result.stderr


def test_exit_codes_tell_clean_from_faulty_from_partly_checked(tmp_path):
    unknown = saved(tmp_path, residual() + layer("odd", "Mystery", "b4_sum"), "odd.prototxt")

    assert shapedoctor("check", saved(tmp_path, residual())).returncode == 0
    assert shapedoctor("check", saved(tmp_path, twin_branches())).returncode == 1
    assert shapedoctor("check", unknown).returncode == 2
    assert shapedoctor("check", unknown, "--allow-unchecked").returncode == 0


def test_json_has_the_documented_fields(tmp_path):
    _, report = shapedoctor_json("check", saved(tmp_path, twin_branches()))

    [finding] = report["findings"]
    assert {"version", "findings", "checked", "unchecked"} <= report.keys()
    assert {"file", "line", "layer", "sample"} <= finding["at"].keys()
    assert finding["shapes"] == [[1, 8, 4, 4], [1, 16, 5, 5]]
    assert {"file", "line", "old", "new"} <= finding["fixes"][0]["edits"][0].keys()


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_diff_that_fix_prints_does_what_write_does(tmp_path, line_end):
    text = twin_branches().replace("\n", line_end).rstrip()
    net, written = saved(tmp_path, text), saved(tmp_path, text, "written.prototxt")
    diff = subprocess.check_output(
        [sys.executable, "-m", "shapedoctor", "fix", net.name], cwd=tmp_path
    )

    subprocess.run(["git", "apply", "-p0"], input=diff, cwd=tmp_path, check=True)
    shapedoctor("fix", written, "--write")

    assert net.read_bytes() == written.read_bytes() != text.encode()


def test_fix_takes_an_output_named_like_a_report_for_the_report(tmp_path):
    shapedoctor("fix", saved(tmp_path, twin_branches()), "--output", tmp_path / "report.json")

    [finding] = json.loads((tmp_path / "report.json").read_text())["findings"]
    assert finding["fixes"][0]["verified"]


@pytest.mark.parametrize(
    ("name", "shown"), [("-", True), ("/dev/stdout", True), (os.devnull, False)]
)
def test_a_report_may_go_to_a_device(tmp_path, name, shown):
    result = shapedoctor("check", saved(tmp_path, twin_branches()), "--output", name, cwd=tmp_path)

    assert (result.returncode, "error[concat]" in result.stdout) == (1, shown)


@pytest.mark.parametrize(("words", "status"), [("check net.prototxt >&-", 1), ("explain - <&-", 0)])
def test_a_closed_stream_is_like_an_empty_one(tmp_path, words, status):
    saved(tmp_path, twin_branches())
    argv = ["bash", "-c", f'"$0" -m shapedoctor {words}', sys.executable]

    result = subprocess.run(argv, cwd=tmp_path, capture_output=True)

    assert (result.returncode, result.stderr) == (status, b"")


def on_a_terminal(*args, **env):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", "FORCE_COLOR": "", **env}
    subprocess.run([sys.executable, "-m", "shapedoctor", *args], stdout=theirs, env=environment)
    os.close(theirs)
    with os.fdopen(ours, "rb", buffering=0) as terminal:
        return terminal.read(4096)


def test_colour_is_for_terminals_only_and_no_color_turns_it_off(tmp_path):
    net = saved(tmp_path, twin_branches())

    assert b"\x1b[" in on_a_terminal("check", net)
    assert b"\x1b[" not in on_a_terminal("check", net, NO_COLOR="1")
    assert "\x1b[" not in shapedoctor("check", net).stdout


def test_a_narrow_terminal_gets_the_same_words_in_lines_that_fit(tmp_path):
    saved(tmp_path, twin_branches())
    narrow = {"FORCE_COLOR": "1", "NO_COLOR": "", "COLUMNS": "72"}

    piped = shapedoctor("check", "net.prototxt", cwd=tmp_path).stdout
    coloured = shapedoctor("check", "net.prototxt", cwd=tmp_path, env=narrow).stdout

    shown = re.sub(r"\x1b\[[\d;]*m", "", coloured)
    assert shown.split() == piped.split()
    assert max(map(len, shown.splitlines())) <= 72 < max(map(len, piped.splitlines()))


@pytest.mark.parametrize("code_page", ["ascii", "cp437", "cp1252", "gbk"])
def test_output_survives_a_windows_code_page(tmp_path, code_page):
    net = saved(tmp_path, twin_branches().replace("join", "连接"))
    argv = [sys.executable, "-m", "shapedoctor", "check", net]

    result = subprocess.run(
        argv, capture_output=True, env={**os.environ, "PYTHONIOENCODING": code_page}
    )

    assert (result.returncode, result.stderr) == (1, b"")
    assert "joins 4x4 with 5x5" in result.stdout.decode(code_page).replace("×", "x")


def imported(*args):
    lines = shapedoctor(*args, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_help_and_caffe_checks_import_nothing_heavy(tmp_path):
    heavy = {"numpy", "torch", "paddle", "keras", "PIL", "jinja2"}
    script = saved(tmp_path, "import numpy\nrows = [numpy.ones(2)]\n", "rows.py")

    assert not imported("--help") & {*heavy, "shapedoctor.api.jobs"}
    assert not imported("check", saved(tmp_path, twin_branches())) & heavy
    assert "numpy" in imported("check", f"{script}:rows")


def test_version():
    from shapedoctor import __version__

    assert shapedoctor("--version").stdout == f"shapedoctor {__version__}\n"


def test_bash_completes_commands_and_options():
    script = shapedoctor("completion", "bash").stdout
    ask = (
        'COMP_WORDS=(shapedoctor {}); COMP_CWORD={}; _shtab_shapedoctor; echo "${{COMPREPLY[*]}}"\n'
    )
    script += ask.format("ex", 1) + ask.format("fix --wr", 2)

    assert subprocess.check_output(["bash"], input=script, text=True).split() == [
        "explain",
        "--write",
    ]


def test_a_terminated_conversion_leaves_no_partial_file(tmp_path):
    (tmp_path / "images" / "cat").mkdir(parents=True)
    Image.effect_noise((400, 400), 60).save(tmp_path / "noise.png")
    for number in range(2000):
        (tmp_path / "images" / "cat" / f"{number}.png").hardlink_to(tmp_path / "noise.png")
    argv = [sys.executable, "-m", "shapedoctor", "convert", "images", "out.ctf"]

    with subprocess.Popen(argv, cwd=tmp_path) as job:
        while job.poll() is None and len(list(tmp_path.iterdir())) == 2:
            time.sleep(0.01)
        job.terminate()

    assert job.returncode == 143
    assert sorted(path.name for path in tmp_path.iterdir()) == ["images", "noise.png"]


def test_images_named_one_by_one_are_not_passed_without_being_compared(tmp_path):
    Image.new("L", (4, 4)).save(tmp_path / "a.png")
    Image.new("RGB", (4, 4)).save(tmp_path / "b.png")

    result = shapedoctor("check", "a.png", "b.png", cwd=tmp_path)

    assert result.returncode == 2
    assert "name the folder" in result.stderr
