"""`%load_ext shapedoctor`: a cell that dies of a shape fault is followed by its diagnosis."""

from typing import Any

from shapedoctor.api.jobs import explain
from shapedoctor.render.text import render_text


def explain_failing_cells(shell: Any) -> None:
    if _after_cell not in shell.events.callbacks["post_run_cell"]:
        shell.events.register("post_run_cell", _after_cell)


def _after_cell(result: Any) -> None:
    from IPython.display import display

    if result is not None and isinstance(result.error_in_exec, Exception):
        report = explain(result.error_in_exec)
        if report.findings:
            display({"text/plain": render_text(report, colour=True)}, raw=True)
