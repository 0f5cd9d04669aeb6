"""PyTorch and Paddle models: agreement with real passes, planted faults, speed and memory."""

import os
import warnings

import shapedoctor
from benchmarks.measure import SHAPEDOCTOR, Figure, call_seconds, process_cost
from tests.support.architectures import ARCHITECTURES, disagreements
from tests.support.planted import scores

PLANTED = 150
SEED = 7  # No rule was written with this seed's faults in view.
SEVEN_BILLION = """
from transformers import LlamaConfig, LlamaForCausalLM

def make():
    return LlamaForCausalLM(LlamaConfig())
"""


def figures(scratch):
    warnings.simplefilter("ignore")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    yield seven_billion(scratch)
    yield resnet50()
    yield agreement(scratch)
    yield from planted(scratch)


def seven_billion(scratch):
    (scratch / "llama.py").write_text(SEVEN_BILLION)
    command = [SHAPEDOCTOR, "check", "llama.py:make", "--input", "1,2048"]
    cost = process_cost(command, repeat=1, cwd=scratch)
    what = "Check Llama, 6.7 billion weights, 2,048 tokens (whole process)"
    memory = f"{cost.megabytes:.0f} MB"
    return Figure(what, str(cost), "", memory, "under 1 GB", cost.megabytes < 1000)


def resnet50():
    import torchinfo
    from transformers import ResNetConfig, ResNetForImageClassification

    model, shape = ResNetForImageClassification(ResNetConfig()), (256, 3, 224, 224)

    def check():
        assert shapedoctor.check(model, input=",".join(map(str, shape))).exit_code == 0

    ours = call_seconds(check)
    theirs = call_seconds(lambda: torchinfo.summary(model, shape, verbose=0), repeat=1)
    return Figure(
        "Check ResNet-50 at batch 256, after imports",
        f"{ours:.2f} s",
        f"torchinfo {theirs:.1f} s",
        f"{theirs / ours:.0f}× faster",
        "20×",
        theirs / ours >= 20,
    )


def agreement(scratch):
    agreed = sum(not disagreements(architecture, scratch) for architecture in ARCHITECTURES)
    return Figure(
        "Architectures from paddle.vision and transformers: no error, and every layer's shape",
        f"{agreed} of {len(ARCHITECTURES)}",
        "a real forward pass",
        f"{agreed} equal",
        "all, and 40 or more",
        agreed == len(ARCHITECTURES) >= 40,
    )


def planted(scratch):
    results = list(scores(scratch, PLANTED, SEED))
    crashes = [score for score in results if score.crashes]
    for what, field, share in (
        ("found", "found", 1.0),
        ("with the edited layer among the first three suspects", "blamed", 0.9),
        ("with a verified edit that the real framework then runs", "repaired", 0.8),
    ):
        count = sum(getattr(score, field) for score in crashes)
        yield Figure(
            f"Planted faults that crash, {what}",
            f"{count} of {len(crashes)}",
            "",
            f"{count / len(crashes):.0%}",
            f"{share:.0%}",
            count >= share * len(crashes),
        )
    harmless = [score for score in results if not score.crashes]
    alarms = sum(score.found for score in harmless)
    what = "Planted edits that still run, reported as errors"
    yield Figure(what, f"{alarms} of {len(harmless)}", "", str(alarms), "0", alarms == 0)
