import json

import pytest

from shapedoctor import explain
from shapedoctor.logs.explain import explain_text
from tests.support.command import shapedoctor_json
from tests.support.outside import corpus

BLOBS = ((90, 480, 1, 1), (90, 480, 2, 2))


def test_every_reported_error_line_gets_its_family():
    lines = corpus("reports", "reports.jsonl").read_text("utf-8").splitlines()
    reports = [report for report in map(json.loads, lines) if report["error_line"]]

    found = [[f.family for f in explain_text(report["error_line"]).errors] for report in reports]

    assert len(reports) > 25
    assert found == [[report["kind"]] for report in reports]


@pytest.mark.parametrize("name", ["paddle2_report", "paddle3_workers", "paddle3_hang"])
def test_paddles_logs_lead_to_the_bad_sample(name):
    [finding] = explain(corpus("logs", f"{name}.log"), batch_size=2).findings

    assert finding.code == "collate"
    assert "step 300 of 140400" in finding.message
    assert 219363 in finding.samples
    assert len(finding.samples) < 60


def test_the_cntk_report_names_the_file_and_no_line():
    [finding] = explain(corpus("logs", "cntk_report.log")).findings

    assert (finding.code, finding.at.file, finding.at.line) == ("ctf", "train_data.ctf", None)
    assert any("notebook hides" in detail.text for detail in finding.details)
    assert finding.fixes[-1].code == "shapedoctor check train_data.ctf"


def test_caffe_fragments_name_both_blobs_and_the_branch_that_shrank():
    status, report = shapedoctor_json("explain", corpus("logs", "caffe_report.log"))

    [finding] = report["findings"]
    assert (status, finding["code"], finding["at"]["layer"]) == (1, "concat", "resx13_concat")
    assert finding["shapes"] == [list(shape) for shape in BLOBS]
    assert finding["cause"][0]["at"]["layer"] == "resx13_match_conv"
    assert not any(fix["verified"] for fix in finding["fixes"])


def test_two_layers_and_the_failure_are_enough():
    lines = corpus("logs", "caffe_report.log").read_text().splitlines()
    start = next(n for n, line in enumerate(lines) if "Creating Layer resx13_match_conv" in line)

    [finding] = explain_text("\n".join([*lines[start : start + 10], lines[4]])).findings

    assert (finding.labels, finding.shapes) == (("resx13_match_conv", "resx13_conv3"), BLOBS)
    assert finding.cause[0].at.layer == "resx13_match_conv"
    assert any("missing" in detail.text for detail in finding.details)


def test_the_net_beside_a_log_gives_a_verified_edit_and_the_log_alone_none():
    log = corpus("caffe", "seed", "failure.log")

    [beside], [alone] = explain(log).findings, explain_text(log.read_text()).findings

    assert beside.shapes == alone.shapes == BLOBS
    assert beside.cause[0].at.layer == alone.cause[0].at.layer == "resx13_match_conv"
    assert (beside.fixes[0].verified, beside.fixes[0].edits[0].line) == (True, 2254)
    assert not any(fix.verified or fix.edits for fix in alone.fixes)


@pytest.mark.parametrize("name", ["stderr.txt", "traceback.txt"])
def test_the_ctf_file_beside_a_log_is_checked(name):
    errors = explain(corpus("ctf", "seed", name)).errors

    assert [error.at.line for error in errors] == [3, 5, 10, 11]
