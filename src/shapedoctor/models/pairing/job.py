"""The whole check of one model against one data target."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

from shapedoctor.core.findings import Detail, Finding
from shapedoctor.core.options import Options
from shapedoctor.core.report import Report
from shapedoctor.core.targets import Target
from shapedoctor.models.diagnosis import diagnose
from shapedoctor.models.graph import Model
from shapedoctor.models.pairing.batches import Fed
from shapedoctor.models.pairing.feeding import Feeder
from shapedoctor.models.pairing.losses import find_loss
from shapedoctor.models.pairing.outputs import Outputs
from shapedoctor.models.pairing.ranges import Ranges
from shapedoctor.models.pairing.samples import read_samples

_ODD_SAMPLES = ("collate/shape", "collate/channels", "collate/rank", "collate/dtype")


def check(load: Callable[[Options], Model], data: Target, options: Options) -> Report:
    load_fed = cast(Callable[[Options], Fed], load)
    model = load_fed(replace(options, inputs={}))
    if isinstance(options.loss, str):  # A mistyped name should not have to wait for the scan.
        find_loss(options.loss, model.framework)
    report, sets = read_samples(data, options)
    for samples in sets:
        paired = _paired(Feeder(load_fed, options, samples, model))
        report.findings = _merged(report.findings, paired.findings, samples.census.seen)
        report.extend(replace(paired, findings=[]))
    return report


def _paired(feeder: Feeder) -> Report:
    report = Report()
    if not (trials := feeder.trials(report.unchecked)):
        return report
    taken = [trial for trial in trials if not trial.graph.errors]
    usual = (taken or trials)[0]
    model = feeder.fed(usual.batch)
    report.extend(diagnose([model]))
    origin = feeder.origin(usual.batch)
    own = [replace(finding, details=(origin, *finding.details)) for finding in report.findings]
    report.findings = [*feeder.wrong_dtypes(trials), *own]
    if not taken:
        return report
    report.findings += feeder.refusals(trials)
    inputs = usual.graph.inputs
    for key, column in usual.batch.inputs:
        fed = list(inputs.values())[int(key)] if key.isdecimal() else inputs[key]
        report.findings += filter(None, [Ranges(model, feeder.samples).ids(fed, column)])
    report.extend(Outputs(model, feeder.samples, feeder.options.loss).check(taken))
    report.findings += feeder.last_batch(usual.batch)
    return report


def _merged(of_data: list[Finding], of_model: list[Finding], total: int) -> list[Finding]:
    """One finding per cause, with the model and not the majority deciding which samples are bad."""
    findings = list(of_data)
    for finding in of_model:
        refused = set(finding.samples) if finding.shapes else set()
        odd = [other for other in findings if refused and other.code.startswith(_ODD_SAMPLES)]
        same = [other for other in odd if other.severity == "error" and refused == {*other.samples}]
        if same:
            told = replace(same[0], details=(*same[0].details, Detail(finding.message)))
            findings[findings.index(same[0])] = told
            continue
        for other in odd:
            is_outvoted = len(refused) * 2 >= total and refused.isdisjoint(other.samples)
            if is_outvoted or refused.issuperset(other.samples):
                findings.remove(other)
        findings.append(finding)
    return findings
