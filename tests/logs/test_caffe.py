import json
import re

import pytest

from shapedoctor import explain
from shapedoctor.logs.explain import explain_text
from tests.support.caffe import judge
from tests.support.outside import EXAMPLES, corpus

LOG = EXAMPLES / "logs" / "caffe.log"
FAMILIES = {"concat_layer": "concat", "eltwise_layer": "broadcast"}
INPUTS = """
layer { name: "in" type: "Input" top: "x" top: "y" top: "z"
        input_param { shape { dim: 2 dim: 6 dim: 8 dim: 8 } shape { dim: 3 }
                      shape { dim: 2 dim: 6 dim: 7 dim: 7 } } }
"""
# A family, and the rest of a layer named "bad" that Caffe refuses.
FAULTS = [
    ("concat", 'type: "Concat" bottom: "x" bottom: "y"'),
    ("concat", 'type: "Concat" bottom: "x" bottom: "z"'),
    ("broadcast", 'type: "Eltwise" bottom: "x" bottom: "z"'),
    ("broadcast", 'type: "Scale" bottom: "x" bottom: "y"'),
    ("channels", 'type: "Convolution" bottom: "x" '
                 'convolution_param { num_output: 4 kernel_size: 1 group: 4 }'),
    ("too-small", 'type: "Convolution" bottom: "x" '
                  'convolution_param { num_output: 4 kernel_size: 11 }'),
    ("rank", 'type: "Pooling" bottom: "y" pooling_param { kernel_size: 2 }'),
    ("rank", 'type: "Softmax" bottom: "x" softmax_param { axis: 7 }'),
    ("reshape", 'type: "Reshape" bottom: "x" reshape_param { shape { dim: 5 dim: -1 } }'),
    ("reshape", 'type: "Reshape" bottom: "x" reshape_param { shape { dim: 5 dim: 5 } }'),
    ("reshape", 'type: "Slice" bottom: "x" top: "b" top: "c" top: "d"'),
    ("loss", 'type: "SoftmaxWithLoss" bottom: "x" bottom: "y"'),
    ("loss", 'type: "EuclideanLoss" bottom: "x" bottom: "y"'),
    ("graph", 'type: "ReLU" bottom: "xx"'),
    ("graph", 'type: "ReLU" bottom: "x" bottom: "y"'),
    ("graph", 'type: "Pooling" bottom: "x" pooling_param { kernel_size: 2 pad: 2 }'),
]  # fmt: skip


def without_echo(log):
    return "\n".join(line for line in log.splitlines() if re.match(r"[IWF]\d{4} ", line))


@pytest.fixture(scope="module")
def mutants():
    lines = corpus("caffe", "mutants.jsonl").read_text().splitlines()
    failing = [mutant for mutant in map(json.loads, lines) if not mutant["ok"]]
    jobs = []
    for mutant in failing:
        text = corpus("caffe", "nets", mutant["net"]).read_text("utf-8").split("\n")
        text[mutant["line"] - 1] = mutant["new"]
        jobs.append({"text": "\n".join(text), "phase": mutant["phase"].lower()})
    return list(zip(failing, judge(jobs), strict=True))


@pytest.mark.parametrize("cut", [str, without_echo])
def test_each_failing_mutants_log_gives_the_family_layer_and_shapes(mutants, cut):
    blamed = 0
    for mutant, verdict in mutants:
        [finding] = explain_text(cut(verdict.log)).findings
        family = FAMILIES.get(mutant["message"].partition(".")[0], "too-small")
        made = {shape for _, shapes in verdict.shapes for shape in shapes}

        assert (finding.family, finding.at.layer) == (family, mutant["failed_layer"]), mutant
        assert finding.shapes, mutant
        assert set(finding.shapes) <= made, mutant
        assert not any(fix.edits for fix in finding.fixes)
        blamed += mutant["edited_layer"] in [cause.at.layer for cause in finding.cause[:3]]
    assert len(mutants) == 53
    assert blamed >= 43


def test_other_failed_checks_get_their_family_with_or_without_the_echo():
    verdicts = judge([f'{INPUTS}layer {{ name: "bad" top: "a" {rest} }}' for _, rest in FAULTS])

    expected = [(family, "bad") for family, _ in FAULTS]
    for cut in (str, without_echo):
        findings = [f for verdict in verdicts for f in explain_text(cut(verdict.log)).findings]
        assert [(f.family, f.at.layer) for f in findings] == expected


def test_a_net_that_builds_and_crashes_of_other_kinds_get_no_finding():
    verdicts = judge(
        [
            INPUTS + 'layer { name: "a" type: "ReLU" bottom: "x" top: "a" }',
            'layer { name: "d" type: "Data" top: "d" data_param { source: "no" backend: LMDB } }',
            INPUTS + 'layer { name: "a" type: "Unheard" bottom: "x" top: "a" }',
        ]
    )

    assert [verdict.ok for verdict in verdicts] == [True, False, False]
    assert [explain_text(verdict.log).findings for verdict in verdicts] == [[], [], []]


def test_a_failure_after_a_recurrent_layers_inner_net_is_placed_in_the_outer_one():
    [verdict] = judge(
        [
            """layer { name: "in" type: "Input" top: "x" top: "go"
                       input_param { shape { dim: 2 dim: 3 dim: 4 } shape { dim: 2 dim: 3 } } }
            layer { name: "memory" type: "LSTM" bottom: "x" bottom: "go" top: "h"
                    recurrent_param { num_output: 5 } }
            layer { name: "sum" type: "Eltwise" bottom: "x" bottom: "h" top: "sum" }"""
        ]
    )

    [finding] = explain_text(without_echo(verdict.log)).findings
    assert (finding.at.layer, finding.shapes) == ("sum", ((2, 3, 4), (2, 3, 5)))


def test_a_repair_verified_on_the_echo_builds_in_real_caffe_and_is_no_edit():
    [finding] = explain(LOG).findings
    best = finding.fixes[0]
    layer, old, new = re.fullmatch(r"(\S+): (.*) → (.*)", best.code).groups()
    net = (EXAMPLES / "caffe" / "net.prototxt").read_text()
    head, name, tail = net.partition(f'name: "{layer}"')

    assert (best.verified, best.edits, finding.at.line) == (True, (), None)
    assert [v.ok for v in judge([net, head + name + tail.replace(old, new, 1)])] == [False, True]


def test_a_repair_on_an_echo_that_was_cut_short_is_not_verified():
    log = LOG.read_text()
    end = re.search(r"(?m)^I\d{4} .* Creating layer", log).start()

    [finding] = explain_text(log[:end] + 'layer {\n  name: "la\n' + log[end:]).findings

    assert "→" in finding.fixes[0].code
    assert not any(fix.verified for fix in finding.fixes)


def test_only_a_net_in_the_logs_own_folder_is_read(tmp_path):
    net = EXAMPLES / "caffe" / "net.prototxt"
    log = tmp_path / "caffe.log"
    log.write_text(f"Creating training net from net file: {net}\n{without_echo(LOG.read_text())}")

    assert len(explain(log).checked) == 1
    (tmp_path / net.name).write_bytes(net.read_bytes())
    assert explain(log).findings[0].fixes[0].edits[0].file == str(tmp_path / net.name)
