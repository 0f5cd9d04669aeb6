"""The whole check of one model against one data target."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from shapedoctor.core.findings import Detail, Finding
from shapedoctor.core.language import tr
from shapedoctor.core.options import Options
from shapedoctor.core.report import Report
from shapedoctor.core.targets import Target
from shapedoctor.data.census import Positions
from shapedoctor.models.diagnosis import diagnose
from shapedoctor.models.graph import Model, Tensor
from shapedoctor.models.pairing.batches import Column
from shapedoctor.models.pairing.feeding import Feeder, Trial
from shapedoctor.models.pairing.losses import find_loss
from shapedoctor.models.pairing.masks import is_segmentation, mask_finding
from shapedoctor.models.pairing.ranges import Ranges
from shapedoctor.models.pairing.samples import read_samples
from shapedoctor.models.pairing.targets import Comparison

_SHAPE_ODDITIES = ("collate/shape", "collate/channels", "collate/rank", "collate/dtype")


def check(load: Callable[[Options], Model], data: Target, options: Options) -> Report:
    loading: Any = load
    model = loading(replace(options, inputs={}))
    if isinstance(options.loss, str):  # A mistyped name should not have to wait for the scan.
        find_loss(options.loss, model.framework)
    report, sets = read_samples(data, options)
    for samples in sets:
        paired = _paired(Feeder(loading, options, samples, model))
        report.findings, paired.findings = (
            [],
            _merged(report.findings, paired.findings, samples.census.seen),
        )
        report.extend(paired)
    return report


def _paired(feeder: Feeder) -> Report:
    report = Report()
    if not (trials := feeder.trials(report)):
        return report
    taken = [trial for trial in trials if not trial.graph.errors]
    usual = (taken or trials)[0]
    model = feeder.fed(usual.batch)
    own = diagnose([model])
    report.findings += feeder.wrong_dtypes(trials)
    own.findings = [
        replace(f, details=(feeder.origin(usual.batch), *f.details)) for f in own.findings
    ]
    report.extend(own)
    if not taken:
        return report
    report.findings += feeder.refusals(trials)
    ranges, graph = Ranges(model, feeder.samples), model.trace()
    inputs = list(graph.inputs.values())
    for key, column in usual.batch.inputs:
        fed = inputs[int(key)] if key.isdecimal() else graph.inputs[key]
        report.findings += filter(None, [ranges.ids(fed, column)])
    report.findings += _against_targets(
        feeder, ranges, [replace(usual, graph=graph), *taken[1:]], report
    )
    report.findings += feeder.last_batch(usual.batch)
    return report


def _against_targets(
    feeder: Feeder, ranges: Ranges, trials: list[Trial], report: Report
) -> Iterator[Finding]:
    pairs = _pairs(trials[0])
    if feeder.options.loss and not pairs:
        name = feeder.samples.source.name
        report.unchecked.append(tr("the loss: {name} has no target for the output", name=name))
    for number, (output, target) in enumerate(pairs):
        judged = _comparison(feeder, number, output, target)
        yield from _shape_findings(feeder, trials, number)
        classes_last = feeder.model.framework == "keras"
        yield from filter(None, [ranges.labels(output, target, judged, classes_last)])
        if judged and target.dtype:
            report.checked.append(tr("{loss} on {field}", loss=judged.loss.name, field=target.name))
        elif judged and len(target.shape) > 1:
            gap = tr(
                "{loss} on {field}, which is not yet a tensor",
                loss=judged.loss.name,
                field=target.name,
            )
            report.unchecked.append(gap)


def _shape_findings(feeder: Feeder, trials: list[Trial], number: int) -> Iterator[Finding]:
    paired = [(trial, *pairs[number]) for trial in trials if number < len(pairs := _pairs(trial))]
    has_masks = any(is_segmentation(trial.graph, output, mask) for trial, output, mask in paired)
    groups: dict[str, list[tuple[Finding, Positions]]] = defaultdict(list)
    for trial, output, target in paired:
        finding = mask_finding(trial.graph, output, target) if has_masks else None
        if target.dtype and (judged := _comparison(feeder, number, output, target)):
            refusal = judged.finding()
            finding = refusal and (finding or refusal)
        if finding:
            groups[finding.code].append((finding, trial.positions))
    for found in groups.values():
        positions = Positions.union(where for _, where in found)
        is_everywhere = len(positions) == feeder.samples.census.seen
        finding = found[0][0]
        yield (
            finding
            if is_everywhere
            else feeder.samples.blaming(finding, feeder.samples.members(positions))
        )


def _pairs(trial: Trial) -> list[tuple[Tensor, Column]]:
    """Outputs with their targets: one each if there are as many, or else just the first."""
    outputs = [tensor for tensor in trial.graph.outputs if tensor.dims]
    pairs = list(zip(outputs, trial.batch.targets, strict=False))
    if len(outputs) != len(trial.batch.targets):
        pairs = pairs[:1]
    return [pair for pair in pairs if all(dim.value for dim in pair[0].dims or ())]


def _comparison(feeder: Feeder, number: int, output: Tensor, target: Column) -> Comparison | None:
    if not (wanted := _wanted_loss(feeder, number, output.name)):
        return None
    extremes = feeder.samples.census.ranges.get(target.path, (0, 0))
    is_one_hot = target.shape == output.shape and 0 <= extremes[0] <= extremes[1] <= 1
    return Comparison(
        output, target, find_loss(wanted, feeder.model.framework, is_one_hot), is_one_hot
    )


def _wanted_loss(feeder: Feeder, number: int, output: str) -> object:
    """The user's, or else what a Keras model was compiled with for this output."""
    loss = feeder.options.loss or getattr(feeder.model, "loss", None)
    if isinstance(loss, dict):
        return loss.get(output)
    return next(iter(loss[number:]), None) if isinstance(loss, list | tuple) else loss


def _merged(of_data: list[Finding], of_model: list[Finding], total: int) -> list[Finding]:
    """One finding per cause, with the model and not the majority deciding which samples are bad."""
    kept, added = list(of_data), []
    for finding in of_model:
        named = set(finding.samples) if finding.shapes else set()
        odd = [
            n for n, other in enumerate(kept) if named and other.code.startswith(_SHAPE_ODDITIES)
        ]
        same = next(
            (n for n in odd if named == set(kept[n].samples) and kept[n].severity == "error"), None
        )
        if same is not None:
            kept[same] = replace(kept[same], details=(*kept[same].details, Detail(finding.message)))
            continue
        added.append(finding)
        for n in reversed(odd):
            is_outvoted = len(named) * 2 >= total and named.isdisjoint(kept[n].samples)
            if is_outvoted or named >= set(kept[n].samples):
                del kept[n]
    return [*kept, *added]
