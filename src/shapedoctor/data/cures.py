"""Offers `guard` as the repair for a dataset's bad samples, and tries it on them."""

import gc
import io
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

from shapedoctor.core.findings import Finding, Fix, Sample
from shapedoctor.core.language import tr
from shapedoctor.core.options import Options
from shapedoctor.core.report import Report
from shapedoctor.data.census import Census
from shapedoctor.data.rows import Rows
from shapedoctor.data.scan import scan
from shapedoctor.data.signature import Signature, signature
from shapedoctor.data.sources import DatasetSource, StreamSource, is_a
from shapedoctor.data.values import non_finite

Guard = Callable[..., Any]

_BUDGET = 0.01
_MOST_BAD = 0.25
"""Beyond this share the pipeline needs mending, and leaving samples out would only hide that."""
_UNSEEN_BY_GUARD = (
    "sample/hangs",
    "sample/crashes",
    "sample/non-finite",
    "sample/minus-infinity",
    "collate/rejected",
)
_TIMEOUTS_PER_TRIAL = 3


def with_fixes(
    report: Report, source: DatasetSource, census: Census, options: Options, guard: Guard | None
) -> Report:
    """`source` is the whole dataset. Without `guard`, the repair is offered but not verified."""
    curable = [finding for finding in report.errors if finding.code != "collate/ragged"]
    bad = sorted({name for finding in curable for name in finding.samples if isinstance(name, int)})
    fixes: tuple[Fix, ...] = ()
    dataset = source.held.value
    can_guard = source.keys is None and not (
        isinstance(dataset, Rows) or is_a(dataset, "PyDataset")
    )
    if bad and can_guard and len(bad) <= max(_MOST_BAD * census.seen, 1) < census.seen:
        skips = any(finding.code in _UNSEEN_BY_GUARD for finding in curable)
        settings = {"skip": report} if skips else _replacing(len(bad) / census.seen, options)
        fix = _skip_fix() if skips else _replace_fix(settings)
        if guard and curable == report.errors and not report.unchecked:
            trial = _Trial(source, guard, settings, bad)
            fix = _tried(fix, trial, _good_signatures(census, bad), options)
        fixes = (fix,)
    return replace(report, findings=[_offering(finding, fixes) for finding in report.findings])


def _offering(finding: Finding, fixes: tuple[Fix, ...]) -> Finding:
    if finding.severity != "error":
        return finding
    if finding.code == "collate/ragged":
        fixes = (Fix(tr("pad each batch in a `collate_fn`, or bring every sample to one size")),)
    return replace(finding, fixes=fixes)


def _replacing(share: float, options: Options) -> dict[str, Any]:
    settings: dict[str, Any] = {"expect": options.expect} if options.expect else {}
    return settings | ({"budget": ceil(150 * share) / 100} if share > _BUDGET else {})


def _replace_fix(settings: dict[str, Any]) -> Fix:
    arguments = "".join(f", {name}={value!r}" for name, value in settings.items())
    return Fix(
        tr("train past them: give a good sample in the place of each bad one"),
        merits=(tr("batch size and step count hold"),),
        costs=(tr("a replacement would bias a metric, so use guard's `skip` for evaluation"),),
        code=f"dataset = shapedoctor.guard(dataset{arguments})",
    )


def _skip_fix() -> Fix:
    return Fix(
        tr("leave them out: save this report with `--format json --output bad.json`, then"),
        costs=(tr("the dataset becomes shorter"),),
        code='dataset = shapedoctor.guard(dataset, skip="bad.json")',
    )


def _good_signatures(census: Census, bad: list[int]) -> set[Signature]:
    named = set(bad)
    return {
        whole
        for whole, where in census.signatures.items()
        if any(position not in named for position in where)
    }


def _tried(fix: Fix, trial: "_Trial", good: set[Signature], options: Options) -> Fix:
    seen = scan(
        trial, replace(options, scheduler=None, timeout=options.timeout * _TIMEOUTS_PER_TRIAL)
    )
    passed = not (seen.faults or seen.unchecked) and good.issuperset(seen.signatures)
    return replace(fix, verified=passed)


@dataclass
class _Trial:
    """One task that reads the guarded dataset wherever a bad sample was."""

    source: DatasetSource
    guard: Guard
    settings: dict[str, Any]
    bad: list[int]
    name: str = "guard"

    def __len__(self) -> int:
        return 1

    def sample(self, index: int) -> Sample:
        return index

    def examine(self, index: int, census: Census) -> None:
        with redirect_stderr(io.StringIO()):  # The report already says what guard would.
            try:
                for sample in self._samples():
                    census.count(index, signature(sample))
                    if "skip" in self.settings and non_finite(sample):
                        raise ValueError
            except Exception:
                census.count(index, ("failed", (), ""))
            gc.collect()  # A guard sums up, and removes its journal, when it is collected.

    def _samples(self) -> Iterable[Any]:
        guarded: Sequence[Any] = self.guard(self.source.held.value, **self.settings)
        if isinstance(self.source, StreamSource):
            return iter(guarded)
        places = self.bad
        if "skip" in self.settings:
            places = [min(index - gone, len(guarded) - 1) for gone, index in enumerate(places)]
        return map(guarded.__getitem__, dict.fromkeys(places))
