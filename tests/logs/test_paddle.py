import numpy as np
import pytest

from shapedoctor import explain
from shapedoctor.logs.explain import explain_text
from tests.support.crashes import crash
from tests.support.outside import EXAMPLES

LOG = EXAMPLES / "logs" / "paddle.log"
PRELUDE = """
import numpy as np, paddle
class Rows(paddle.io.Dataset):
    def __init__(self, bad, fault): self.bad, self.fault = bad, fault
    def __len__(self): return 1001
    def __getitem__(self, index):
        return self.fault() if index == self.bad else np.zeros(4, "float32"), np.zeros(1, "float32")
def fit(bad, fault=lambda: np.zeros(3, "float32"), **how):
    model = paddle.Model(paddle.nn.Linear(4, 1))
    model.prepare(paddle.optimizer.SGD(parameters=model.parameters()), paddle.nn.MSELoss())
    model.fit(Rows(bad, fault), batch_size=4, num_workers=1, **how)
"""


def rows(bad):
    return [(np.zeros(3 if index == bad else 4, "float32"), 0) for index in range(1001)]


@pytest.fixture(scope="module", params=[None, "paddle2"])
def runs(request):
    snippets = ["fit(700)", "fit(123, verbose=1)", "fit(700, lambda: open('absent.npy'))"]
    return crash(PRELUDE, snippets, request.param)


def test_the_candidates_hold_the_sample_that_killed_a_real_run(runs):
    for log, bad in zip(runs, (700, 123), strict=False):
        [finding] = explain(log, batch_size=4).findings

        assert finding.code == "collate"
        assert bad in finding.samples
        assert len(finding.samples) < 230


def test_with_the_dataset_the_sample_is_named(runs):
    [finding] = explain(runs[0], rows(700)).errors

    assert finding.at.sample == 700
    assert f"in step {finding.step}" in finding.details[0].text


def test_a_dataset_whose_bad_sample_comes_at_another_step_is_not_blamed_for_the_run(runs):
    [finding] = explain(runs[0], rows(123)).errors

    assert "another dataset" in finding.details[0].text


def test_a_killed_queue_is_traced_to_its_first_error_even_if_that_is_no_shape_fault(runs):
    report = explain_text(runs[2])

    assert "Blocking queue is killed" in runs[2]
    assert report.findings == []
    assert "absent.npy" in report.details[0].code


def test_without_a_batch_size_the_window_is_given_and_the_flag_suggested():
    [finding] = explain(LOG).findings

    assert "steps 301 to 310" in finding.details[0].text
    assert "same step on every run" in finding.details[0].text
    assert finding.fixes[0].code.endswith("--batch-size N")
    assert finding.samples == ()


def test_a_batch_size_that_leaves_too_many_lengths_is_refused_quickly():
    [finding] = explain(LOG, batch_size=4096).findings

    assert finding.samples == ()
    assert any("name the dataset" in detail.text for detail in finding.details)


def test_the_main_threads_traceback_may_come_before_the_readers():
    head, thread, rest = LOG.read_text().partition("Exception in thread")
    reader, start, main = (thread + rest).rpartition("Traceback")

    [finding] = explain_text(head + start + main + reader).findings

    assert (finding.code, finding.at) == ("collate", explain(LOG).findings[0].at)
