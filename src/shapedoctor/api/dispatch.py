"""Hands each target to its checker. Checkers are imported only when a target needs them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from shapedoctor.api.config import Config
from shapedoctor.api.paths import recognise_path
from shapedoctor.core.errors import CannotCheck
from shapedoctor.core.language import tr, trn
from shapedoctor.core.options import Options
from shapedoctor.core.report import Report, merged
from shapedoctor.core.targets import DATA, MODELS, Kind, Target
from shapedoctor.core.wording import few
from shapedoctor.data.images.formats import named_format
from shapedoctor.models.graph import Model

_HOMES = {
    Kind.CAFFE: "models.caffe.project",
    Kind.ONNX: "models.onnx.model",
    Kind.KERAS: "models.keras.model",
    Kind.TORCH: "models.torch.model",
    Kind.PADDLE: "models.paddle.model",
    Kind.CTF: "data.ctf.jobs",
    Kind.IMAGES: "data.images.jobs",
    Kind.ARRAYS: "data.arrays.jobs",
    Kind.DATASET: "data.datasets",
}
_WEIGHTS_OF = {Kind.CAFFE_WEIGHTS: {Kind.CAFFE}, Kind.CHECKPOINT: {Kind.TORCH, Kind.PADDLE}}


def recognise(things: Sequence[object], options: Options) -> list[Target]:
    return [target for thing in things for target in _recognise(thing, options)]


def checker(kind: Kind) -> Any:
    return import_module(f"shapedoctor.{_HOMES[kind]}")


def load_model(target: Target, options: Options) -> Model:
    if target.kind not in MODELS:
        raise CannotCheck(tr("{name} is not a model", name=target.name))
    model: Model = checker(target.kind).load(target, options)
    return model


def check_targets(targets: Sequence[Target], config: Config) -> Report:
    """Check each target, and each model against the data and weights named with it."""
    return combined(check_subject(subject, targets, config) for subject in subjects(targets))


def subjects(targets: Sequence[Target]) -> list[Target]:
    """The targets that get a check of their own. The others are checked along with those."""
    for weights in targets:
        owners = _WEIGHTS_OF.get(weights.kind)
        if owners and not any(target.kind in owners for target in targets):
            raise CannotCheck(tr("{name} holds weights; name its model too", name=weights.name))
    images = [t.name for t in targets if t.path and t.kind is Kind.IMAGES and named_format(t.name)]
    if len(images) > 1:
        message = tr("name the folder of {images}, so that they are compared", images=few(images))
        raise CannotCheck(message)
    # A Caffe net names its own data, so only the other models are paired with data targets.
    paired = any(target.kind in MODELS - {Kind.CAFFE} for target in targets)
    companions = {*_WEIGHTS_OF, *(DATA if paired else ())}
    further_arrays = [target for target in targets if target.kind is Kind.ARRAYS][1:]
    return [t for t in targets if t.kind not in companions and t not in further_arrays]


def check_subject(subject: Target, targets: Sequence[Target], config: Config) -> Report:
    options = config.options(subject)
    try:
        return without_ignored(_check(subject, targets, options), options)
    except (CannotCheck, OSError) as error:
        if not subject.found:
            raise
        return Report(unchecked=[str(error)])


def combined(reports: Iterable[Report]) -> Report:
    """Nothing is said twice, though a solver and the net that it names may both be targets."""
    report = merged(reports)
    report.findings = list(dict.fromkeys(report.findings))
    report.checked = list(dict.fromkeys(report.checked))
    report.unchecked = list(dict.fromkeys(report.unchecked))
    return report


def without_ignored(report: Report, options: Options) -> Report:
    ignored = set(options.ignore)
    kept = [finding for finding in report.findings if not {finding.code, finding.family} & ignored]
    if not (count := len(report.findings) - len(kept)):
        return report
    note = trn("{count} finding ignored", "{count} findings ignored", count)
    checked = [*report.checked[:-1], *(f"{last} ({note})" for last in report.checked[-1:])]
    return replace(report, findings=kept, checked=checked)


def _recognise(thing: object, options: Options) -> list[Target]:
    if isinstance(thing, str | os.PathLike) and not _names_code(name := os.fspath(thing)):
        return recognise_path(name, options)
    from shapedoctor.api.objects import recognise_object, recognise_recipe
    from shapedoctor.core.usercode import Recipe

    if not isinstance(thing, str | os.PathLike):
        return [recognise_object(thing)]
    recipe = Recipe.parse(name)
    return [recognise_recipe(recipe)] if recipe else recognise_path(name, options)


def _names_code(name: str) -> bool:
    return ":" in name and not os.path.lexists(name)


def _check(target: Target, targets: Sequence[Target], options: Options) -> Report:
    report: Report
    if target.kind is Kind.CAFFE:
        report = checker(target.kind).check(target, _paths(targets, Kind.CAFFE_WEIGHTS), options)
    elif target.kind in MODELS:
        report = merged(_model_reports(target, targets, options))
    elif target.kind is Kind.ARRAYS:
        report = checker(target.kind).check(_paths(targets, Kind.ARRAYS), options)
    elif target.kind is Kind.DATASET:
        from shapedoctor.watch.guard import guard

        report = checker(target.kind).check(target, options, guard=guard)
    else:
        report = checker(target.kind).check(target.path, options)
    return report


def _model_reports(target: Target, targets: Sequence[Target], options: Options) -> Iterator[Report]:
    from shapedoctor.models.diagnosis import diagnose

    data = [other for other in targets if other.kind in DATA - {Kind.ARRAYS}]
    if arrays := _paths(targets, Kind.ARRAYS):  # Features and labels often lie in two files.
        data.append(Target(Kind.ARRAYS, few(arrays), arrays[0], value=tuple(arrays)))
    takes_checkpoints = target.kind in _WEIGHTS_OF[Kind.CHECKPOINT]
    weights = _paths(targets, Kind.CHECKPOINT) if takes_checkpoints else []
    if weights:
        from shapedoctor.models import checkpoints

        model = load_model(target, options)
        yield from (checkpoints.check(model, path) for path in weights)
    if data:
        from shapedoctor.models import pairing

        yield from (pairing.check(partial(load_model, target), each, options) for each in data)
    elif options.inputs or not weights:
        yield diagnose([load_model(target, options)])


def _paths(targets: Iterable[Target], kind: Kind) -> list[Path]:
    return [target.path for target in targets if target.kind is kind and target.path]
