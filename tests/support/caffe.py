"""Real Caffe as a judge: many nets in, one verdict each out, for one import of Caffe."""

import json
import os
import re
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.support.outside import judge_python

_CHILD = Path(__file__).with_name("caffe_child.py")
_EVENT = re.compile(r"net\.cpp:\d+\] (Initializing net|Network init|Setting up|Top shape:) ?(.*)")
_CREATING = re.compile(r"layer_factory\.hpp:\d+\] Creating layer (.*)")
_SPLIT = re.compile(r"_\d+_split$")
_BLOCK = re.compile(r"(?ms)^layer\s*\{.*?(?=^layer\s*\{|\Z)")


@dataclass(frozen=True)
class Verdict:
    ok: bool
    failed_layer: str | None
    message: str
    shapes: list
    """The name and top shapes of each layer that was set up, without the inserted splits."""
    params: list
    """If the net was built, each layer's name and the shapes of its learned blobs."""
    log: str


def judge(nets, *, fillers=False, **settings):
    """Caffe's verdict on each net, which is a text or a dict of `text` and its own settings.

    Settings: phase ("test"), stages, level, cwd, weights (a file to load), save (a file to write),
    forward (how many passes to run), solver (the text is one). Random fillers take most of Caffe's
    time, so they become constant unless `fillers` is true.
    """
    defaults = {"phase": "test", "stages": [], "level": 0, **settings}
    jobs = [{**defaults, **(net if isinstance(net, dict) else {"text": net})} for net in nets]
    for job in () if fillers else jobs:
        job["text"] = re.sub(
            r"""(["'])(xavier|msra|gaussian)\1(?![^{}]*sparse)""", '"constant"', job["text"]
        )
    done = subprocess.run(
        [judge_python("caffe"), "-I", _CHILD],
        input="".join(json.dumps(job, default=str) + "\n" for job in jobs),
        env={
            **os.environ,
            "GLOG_minloglevel": "0",
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
        },
        capture_output=True,
        encoding="utf-8",
    )
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(answers) == len(jobs), done.stderr[-2000:]
    return [_verdict(**answer) for answer in answers]


def twin(text):
    """The net with shape-equal stock layers in place of fork layers, on the same lines."""
    return _BLOCK.sub(lambda block: _twin_layer(block[0]), text)


def _twin_layer(block):
    def blank(pattern):
        return re.sub(pattern, lambda match: "\n" * match[0].count("\n"), block, count=1)

    if '"ShuffleChannel"' in block:
        return blank(r"shuffle_channel_param\s*\{[^}]*\}").replace('"ShuffleChannel"', '"Power"')
    if '"ConvolutionDepthwise"' in block:
        block = re.sub(r"num_output:\s*(\d+)", r"\g<0> group: \1", blank(r"\bgroup:\s*\d+"))
        return block.replace('"ConvolutionDepthwise"', '"Convolution"')
    if '"Axpy"' in block:
        return blank(r'bottom:\s*"[^"]*"').replace('"Axpy"', '"Eltwise"')
    return block.replace('"DepthwiseConvolution"', '"Convolution"')


def _verdict(status, log, params):
    assert status not in (signal.SIGALRM, signal.SIGKILL), "Caffe ran out of time or memory"
    shapes, depth, current = [], 0, None
    for line in log.splitlines():
        if (creating := _CREATING.search(line)) and depth == 1:
            current = creating[1]
        elif event := _EVENT.search(line):
            # A recurrent layer builds a whole net inside itself.
            depth += {"Initializing net": 1, "Network init": -1}.get(event[1], 0)
            if depth == 1 and event[1] == "Setting up":
                shapes.append((event[2], []))
            elif depth == 1 and event[1] == "Top shape:":
                shapes[-1][1].append(tuple(map(int, event[2].partition("(")[0].split())))
    fatal = re.search(r"(?m)^(?:F\d{4} |\[libprotobuf ERROR)[^\]]*\] (.*)", log)
    message = fatal[1] if fatal else ""
    named = re.search(r"Unknown bottom blob '.*' \(layer '(.*)',", message)
    return Verdict(
        ok=status == 0,
        failed_layer=named[1] if named else current if status and depth else None,
        message=message,
        shapes=[layer for layer in shapes if not _SPLIT.search(layer[0])],
        params=[
            (name, list(map(tuple, blobs))) for name, blobs in params if not _SPLIT.search(name)
        ],
        log=log,
    )
