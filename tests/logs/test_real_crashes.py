"""Every log here is made by the real framework, during the test."""

import pytest

from shapedoctor.logs.explain import explain_text
from tests.support.crashes import FRAMEWORKS, cases, crash, logs


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_each_shape_failure_gets_its_family_shapes_and_line(framework):
    wrong = []
    for case in cases(framework):
        if case.family == "-":
            continue
        log = logs(framework)[case.code]
        findings = explain_text(log).findings
        right = (
            [finding.family for finding in findings] == [case.family]
            and set(case.shapes) <= set(findings[0].shapes)
            and (
                "train.py" not in log
                or (findings[0].at.file, findings[0].at.line) == ("train.py", 2)
            )
            and findings[0].fixes[-1].code.startswith("shapedoctor ")
            and not any(fix.verified for fix in findings[0].fixes)
        )
        if not right:
            wrong.append((case, findings))
    assert wrong == []


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_other_crashes_and_clean_runs_get_no_finding(framework):
    others = [logs(framework)[case.code] for case in cases(framework) if case.family == "-"]

    assert any("Traceback" in log for log in others)
    assert [finding for log in others for finding in explain_text(log).findings] == []


def test_notebook_and_rich_tracebacks_point_at_the_users_line(tmp_path):
    cell = "import numpy as np\ndef join(a, b):\n    return np.concatenate([a, b])\n"
    cell += "join(np.zeros((2, 3)), np.zeros((2, 4)))"
    script = tmp_path / "net.py"
    script.write_text(cell)
    notebook, boxed = crash(
        "import runpy; from IPython import InteractiveShell; from rich.console import Console",
        [
            f"InteractiveShell(colors='linux').run_cell({cell!r})",
            f"try: runpy.run_path({str(script)!r})\n"
            "except ValueError: Console(force_terminal=True, width=160).print_exception(width=160)",
        ],
    )

    assert "\x1b[" in notebook
    assert "\x1b[" in boxed
    [in_cell], [in_script] = explain_text(notebook).findings, explain_text(boxed).findings
    assert in_cell.message == in_script.message == "3 cannot be joined with 4 (axis 1)"
    assert (in_cell.at.file[:14], in_cell.at.line) == ("<ipython-input", 3)
    assert in_cell.fixes[-1].code.startswith("import shapedoctor; shapedoctor.check(")
    assert (in_script.at.file, in_script.at.line) == (str(script), 3)


def test_a_weight_that_paddle_leaves_out_is_only_a_warning():
    [log] = [log for code, log in logs("paddle3").items() if "set_state_dict" in code]

    assert [finding.severity for finding in explain_text(log).findings] == ["warning"]
