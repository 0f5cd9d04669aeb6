from dataclasses import replace

import shapedoctor
from shapedoctor.core.findings import Cause, Detail, Edit, Finding, Fix, Location
from shapedoctor.core.report import Report
from shapedoctor.render.text import render_text, table
from tests.support.prototxt import saved, twin_branches


def test_a_model_fault_reads_as_what_where_why_and_repair(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = shapedoctor.check(saved(tmp_path, twin_branches()).name)
    [finding] = report.findings
    report.findings = [replace(finding, cause=finding.cause[:1], fixes=finding.fixes[:1])]

    assert (
        render_text(report)
        == """\
error[concat]: join joins 4×4 with 5×5
  at net.prototxt:31
  shortcut  1×8×4×4
  main      1×16×5×5

  Both branches start from data, 9×9:
    shortcut  Pooling k3 s2         ceil((9-3)/2)+1     = 4
    main      Convolution k3 s2 p1  floor((9+2-3)/2)+1  = 5

  They agree on even sizes only.

  cause: shortcut has kernel_size 3, which gives ceil((9-3)/2)+1 = 4; 2 would fit (net.prototxt:15)

fix 1 (verified; weights still load; same shapes at sizes that worked): kernel_size 3 → 2 in shortcut
    ┌─ net.prototxt:15
 15 │-    kernel_size: 3
    │+    kernel_size: 2
    = the layer then reads other cells, so fine-tune a model that is already trained

1 error in 4 layers of net.prototxt.
"""  # noqa: E501
    )


def test_names_cannot_drive_the_terminal():
    evil = "a\x1b]0;title\x07\x9b2J\u202e\udcff"
    at = Location(evil, 1)
    fix = Fix(evil, True, (Edit(evil, 1, evil, evil),), (evil,), (evil,), evil)
    details = (Detail(evil, ((evil, evil),), evil),)
    finding = Finding(
        "concat",
        evil,
        at,
        "error",
        ((evil,),),
        (evil,),
        (Cause(evil, at),),
        details,
        2,
        (evil,),
        (fix,),
    )

    text = render_text(Report([finding], [evil], [evil], list(details), [evil]))

    assert text.replace("\n", "").isprintable()


def test_a_partial_check_is_no_all_clear():
    text = render_text(Report(checked=["3 layers"], unchecked=["odd: no rule"]))
    assert text == "not checked: odd: no rule\nPartly checked; no errors in 3 layers.\n"


def test_columns_line_up_with_chinese_names():
    assert list(table([("卷积", "1"), ("pool1", "2")])) == ["卷积   1", "pool1  2"]
