import shutil

import pytest

from shapedoctor import explain
from shapedoctor.logs.explain import explain_text
from tests.support.cntk import run_in_cntk
from tests.support.outside import EXAMPLES


@pytest.fixture(scope="module")
def log():
    done = run_in_cntk("train.py", "train.ctf", cwd=EXAMPLES / "cntk")
    assert done.returncode == 1
    return done.stderr


def test_the_readers_warning_gives_the_sizes_once_despite_five_tries(log):
    [finding] = explain_text(log).findings

    assert (finding.code, finding.at.file) == ("ctf/too-long", "train.ctf")
    assert "768 is 3×256" in finding.cause[0].message
    assert sum(detail.code.count("WARNING") for detail in finding.details) == 1
    assert finding.fixes[-1].code == "shapedoctor check train.ctf --streams-from train.py"


@pytest.mark.parametrize("files", [["train.ctf"], ["train.ctf", "train.py"]])
def test_the_file_beside_the_log_is_checked_against_the_runs_own_streams(log, tmp_path, files):
    for name in files:
        shutil.copy(EXAMPLES / "cntk" / name, tmp_path)
    (tmp_path / "run.log").write_text(log)

    report = explain(tmp_path / "run.log")

    assert [(error.code, error.count) for error in report.errors] == [("ctf/too-long", 2)]
    assert not any("inferred" in detail.text for detail in report.details)


def test_a_script_beside_the_log_is_never_run(log, tmp_path):
    shutil.copy(EXAMPLES / "cntk" / "train.ctf", tmp_path)
    script = (EXAMPLES / "cntk" / "train.py").read_text()
    (tmp_path / "train.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\n{script}")
    (tmp_path / "run.log").write_text(log)

    assert explain(tmp_path / "run.log").errors
    assert not (tmp_path / "ran").exists()


def test_thousands_of_warnings_do_not_hide_the_failure_after_them(log):
    short = (
        "WARNING: A dense sample at offset {} in the input file (train.ctf) has a sparse suffix "
        "(expected size = 256, actual size = 144).\n"
    )

    [finding] = explain_text("".join(map(short.format, range(3000))) + log).findings

    assert finding.code == "ctf/too-long"
