"""Whole processes beside real Caffe, and how the time grows with the depth of a net."""

import re
import time

from benchmarks.measure import SHAPEDOCTOR, Figure, costs_in_turn, process_cost
from tests.support.caffe import judge, twin
from tests.support.caffe_nets import conv, data, layer
from tests.support.outside import corpus, judge_python

_BUILD = "import caffe, sys; caffe.Net(sys.argv[1], caffe.TEST)"
_ABORTED = (-6,)
_SIZES = range(16, 1025)
_SAMPLED_SIZES = _SIZES[::21]


def figures(scratch):
    python = judge_python("caffe")
    seed = corpus("caffe", "seed", "shufflenet_48.prototxt")
    stock = corpus("caffe", "seed", "shufflenet_48_stock_twin.prototxt")
    resnet = corpus("caffe", "nets", "resnet152.prototxt")

    ours, theirs = costs_in_turn([SHAPEDOCTOR, "check", resnet], [python, "-c", _BUILD, resnet])
    yield _faster("check ResNet-152", ours, "pycaffe", theirs, 10)
    memory = f"{ours.megabytes:.0f} MB"
    peer = f"pycaffe {theirs.megabytes:.0f} MB"
    yield Figure("memory for ResNet-152", memory, peer, memory, "< 100 MB", ours.megabytes < 100)
    yield _faster("check ResNet-152", ours, "caffe binary", _native(python, resnet, scratch), None)

    commands = [SHAPEDOCTOR, "check", seed], [python, "-c", _BUILD, stock]
    ours, theirs = costs_in_turn(*commands, exits=(1, *_ABORTED))
    yield _faster("diagnose and repair the ShuffleNet", ours, "pycaffe fails", theirs, 3)
    theirs = _native(python, stock, scratch)
    yield _faster("diagnose and repair the ShuffleNet", ours, "caffe binary fails", theirs, None)

    yield _sizes(corpus("caffe", "nets", "shufflenet_v1.prototxt"))
    yield from _depth(scratch)
    yield from _refusals(scratch)


def _faster(what, ours, peer, theirs, target):
    ratio = theirs.seconds / ours.seconds
    met = target and ratio >= target
    return Figure(
        what, str(ours), f"{peer} {theirs}", f"{ratio:.1f}×", f"≥ {target}×" if target else "", met
    )


def _native(python, net, scratch):
    """`caffe test` sets the net up and, with no iterations, does no more."""
    weights = scratch / "empty.caffemodel"
    weights.write_bytes(b"")
    argv = [python.with_name("caffe"), "test", "-model", net, "-weights", weights, "-iterations", 0]
    return process_cost(argv, exits=(0, *_ABORTED))


def _sizes(net):
    """Caffe gets every advantage: one import, a fork per size, and constant fillers."""
    ours = process_cost([SHAPEDOCTOR, "sizes", net, "--range", "16:1024"], repeat=7)
    text = twin(net.read_text())
    texts = [re.sub(r"dim: 224\b", f"dim: {size}", text) for size in _SAMPLED_SIZES]
    assert len(set(texts)) == len(texts)
    start_up, sampled = (_seconds_to_judge(nets) for nets in ([], texts))
    theirs = start_up + (sampled - start_up) * len(_SIZES) / len(texts)
    peer = f"Caffe {theirs:.0f} s, scaled up from {len(texts)} of the sizes"
    ratio = theirs / ours.seconds
    return Figure(
        "sizes 16:1024, ShuffleNet", str(ours), peer, f"{ratio:.0f}×", "≥ 200×", ratio >= 200
    )


def _seconds_to_judge(texts):
    start = time.perf_counter()
    judge(texts)
    return time.perf_counter() - start


def _depth(scratch):
    for what, broken in (("check a chain", False), ("diagnose and repair a chain", True)):
        checks = ([SHAPEDOCTOR, "check", _chain(scratch, n, broken)] for n in (1_000, 10_000))
        small, large = costs_in_turn(*checks, exits=(int(broken),), repeat=3)
        ratio = large.seconds / small.seconds
        peer = f"1,000 layers {small}"
        yield Figure(
            f"{what} of 10,000 layers", str(large), peer, f"{ratio:.1f}×", "≤ 12×", ratio <= 12
        )


def _chain(scratch, layers, broken):
    pads = [int(not broken or i != layers // 2) for i in range(layers)]
    chain = (
        conv(f"c{i + 1}", f"c{i}", f"num_output: 4 kernel_size: 3 pad: {pad}")
        for i, pad in enumerate(pads)
    )
    path = scratch / f"chain{layers}.prototxt"
    path.write_text(
        data("c0", 1, 4, 8, 8) + "".join(chain) + layer("sum", "Eltwise", f"c0 c{layers}")
    )
    return path


def _refusals(scratch):
    path = scratch / "absurd.prototxt"
    for what, text in (
        ("a million nested blocks", "layer {" * 10**6),
        ("a 70 MB net", "layer {}\n" * 8 * 10**6),
    ):
        path.write_text(text)
        cost = process_cost([SHAPEDOCTOR, "check", path], exits=(2,))
        yield Figure(
            f"refuse {what}", str(cost), "", f"{cost.seconds:.2f} s", "< 1 s", cost.seconds < 1
        )
    path.unlink()
