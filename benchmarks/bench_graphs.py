"""Keras and ONNX models that others wrote, sound and with planted faults, judged by real runs."""

import os
from itertools import islice

from benchmarks.measure import Figure

os.environ.setdefault("KERAS_BACKEND", "torch")

APPLICATIONS = {
    "VGG16": 32, "ResNet50": 32, "ResNet50V2": 32, "MobileNet": 32, "MobileNetV2": 32,
    "MobileNetV3Small": 32, "EfficientNetB0": 32, "EfficientNetV2B0": 32, "DenseNet121": 32,
    "ConvNeXtTiny": 32, "NASNetMobile": 32, "Xception": 71, "InceptionV3": 75,
}  # fmt: skip
IMAGE = (1, 3, 224, 224)
ONNX_FAULTS_EACH = 10
KERAS_FAULTS = {"Xception": (96, 6), "ResNet50": (64, 2), "InceptionV3": (96, 2)}


def figures(scratch):
    from tests.support import graph_zoo as zoo

    files = {path.stem: (path, IMAGE) for path in sorted(zoo.LIGHT_MODELS.glob("*.onnx"))}
    files |= {name: zoo.export(name, scratch) for name in zoo.EXPORTS}
    yield _agreement("ONNX", "onnxruntime", [zoo.onnx_disagreements(*f) for f in files.values()])
    yield _agreement(
        "Keras", "a forward pass", [zoo.keras_disagreements(*a) for a in APPLICATIONS.items()]
    )

    hosts = (
        "light_squeezenet",
        "light_inception_v1",
        "light_shufflenet",
        "ResNet",
        "RegNet",
        "ConvNext",
    )
    faults = (zoo.planted_onnx_faults(*files[name], scratch, seed=0) for name in hosts)
    yield from _planted("ONNX", [o for each in faults for o in islice(each, ONNX_FAULTS_EACH)])
    outcomes = [
        outcome
        for name, (side, count) in KERAS_FAULTS.items()
        for outcome in islice(zoo.planted_keras_faults(name, side, scratch, seed=0), count)
    ]
    yield from _planted("Keras", outcomes)


def _agreement(kind, judge, disagreements):
    right, total = disagreements.count([]), len(disagreements)
    what = f"{kind} architectures with no error and every shape right"
    return Figure(what, f"{right} of {total}", judge, f"{right / total:.0%}", "all", right == total)


def _planted(kind, outcomes):
    measures = (
        ("found", "found", 1.0),
        ("with the edited layer among the first three suspects", "blamed", 0.9),
        ("with a verified repair that really runs", "repaired", 0.8),
    )
    for words, attribute, least in measures:
        count, total = sum(getattr(outcome, attribute) for outcome in outcomes), len(outcomes)
        what, share = f"planted {kind} faults {words}", count / total
        yield Figure(
            what,
            f"{count} of {total}",
            "a real run",
            f"{share:.0%}",
            f"{least:.0%}",
            share >= least,
        )
    false = sum(outcome.falsely_verified for outcome in outcomes)
    yield Figure(
        f"verified {kind} repairs that do not run",
        str(false),
        "a real run",
        str(false),
        "0",
        not false,
    )
