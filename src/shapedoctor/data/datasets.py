"""Checks a Python dataset or loader: every sample, then what the loader will make of them."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import Any

from shapedoctor.core.errors import CannotCheck
from shapedoctor.core.findings import Detail, Finding
from shapedoctor.core.language import tr
from shapedoctor.core.options import Options
from shapedoctor.core.report import Report, merged
from shapedoctor.core.targets import Kind, Target
from shapedoctor.data.census import Census, Positions
from shapedoctor.data.collating import Judge
from shapedoctor.data.cures import Guard, with_fixes
from shapedoctor.data.findings import Group, about, report_of
from shapedoctor.data.loaders import Loader, keys_of, loader_of
from shapedoctor.data.rows import Rows
from shapedoctor.data.scan import scan
from shapedoctor.data.signature import FieldPath, field_name, fields
from shapedoctor.data.sources import (
    DatasetSource,
    Held,
    StreamSource,
    dataset_source,
    framework_of,
    is_a,
)
from shapedoctor.data.steps import Forecast
from shapedoctor.data.traits import traits
from shapedoctor.data.values import Bounds
from shapedoctor.data.verdicts import Verdicts

_BATCHED_BY_ITSELF = ("PyDataset", "DatasetV2")
"""Keras's and TensorFlow's datasets, whose last batch is usually shorter."""


@dataclass(frozen=True)
class Survey:
    source: DatasetSource
    census: Census
    report: Report
    loader: Loader | None
    """Only a live one."""


def check(target: Target, options: Options, guard: Guard | None = None) -> Report:
    """`guard` is given by the caller, which may import it, so that the repair can be tried."""
    held = Held(target.value, target.recipe)
    parts = [(target, held)]
    if _is_splits(target.value):
        parts = [
            (replace(target, name=f"{target.name}[{k!r}]"), held.item(k)) for k in target.value
        ]
    surveys = (_survey(named, part, options) for named, part in parts)
    return merged(with_fixes(s.report, _whole(s.source), s.census, options, guard) for s in surveys)


def check_loader(
    loader: Any, options: Options, name: str | None = None, *, seeded: bool | None = None
) -> Report:
    """The step is predicted from the present random state, which is left as it is."""
    target = Target(Kind.DATASET, name or type(loader.dataset).__name__, value=loader)
    return _survey(target, Held(loader), options, seeded=seeded).report


def survey(
    target: Target,
    options: Options,
    *,
    ranges: bool = False,
    bounds: Mapping[FieldPath, Bounds] | None = None,
) -> Survey:
    """A dataset's own report, and the census behind it."""
    return _survey(target, Held(target.value, target.recipe), options, ranges=ranges, bounds=bounds)


def _is_splits(value: object) -> bool:
    """A Hugging Face `DatasetDict`, or a dict of datasets or loaders like it."""
    parts = value.values() if isinstance(value, dict) else ()
    kinds = ("Dataset", "IterableDataset", "DataLoader")
    return bool(parts) and all(any(is_a(part, kind) for kind in kinds) for part in parts)


def _survey(
    target: Target, held: Held, options: Options, seeded: bool | None = None, **measures: Any
) -> Survey:
    live = loader_of(held)
    source = dataset_source(
        target,
        held.attribute("dataset") if live else held,
        keys=keys_of(live) if live else None,
        limit=options.limit,
        **measures,
    )
    began = time.monotonic()
    census = scan(source, options)
    if not census.seen and not census.unchecked:
        raise CannotCheck(tr("{name} holds no samples", name=source.name))
    if live and not census.signatures and _needs_real_workers(live, source):
        return Survey(source, census, _unreadable_here(source, census), live)
    if isinstance(source, StreamSource) and not census.unchecked:
        census.unchecked += _unread_rest(source, census)
    loader = live or _assumed_loader(source, census, options.batch_size)
    judge = None
    if live and live.has_own_collate:
        collate, seconds = held.attribute("collate_fn"), time.monotonic() - began
        judge = Judge(source, collate, options, census.unchecked, seconds)
    prebatched = any(is_a(source.held.value, name) for name in _BATCHED_BY_ITSELF)
    prebatched |= live is not None and not live.batches
    verdicts = Verdicts(census, options.expect, loader, judge, prebatched)
    groups = verdicts.groups()
    if loader:
        groups = Forecast(loader, source, verdicts, seeded).applied(groups)
    groups.sort(key=_order_met)
    findings = [_described(group, source, census, options) for group in groups]
    if isinstance(source.held.value, Rows):
        findings[:0] = source.held.value.unequal(source.name)
    report = report_of(census, _whole(source), findings)
    report.unchecked += _unjudged(verdicts, source)
    return Survey(source, census, report, live)


def _needs_real_workers(loader: Loader, source: DatasetSource) -> bool:
    """Such a dataset may open its files, or pick its shard, only inside the loader's workers."""
    is_set_up_there = loader.live.worker_init_fn or isinstance(source, StreamSource)
    return bool(loader.live.num_workers and is_set_up_there)


def _unreadable_here(source: DatasetSource, census: Census) -> Report:
    message = tr(
        "{name}: no sample could be read outside the loader's own workers ({error})",
        name=source.name,
        error=next((fault.example or fault.problem for fault in census.faults), ""),
    )
    return Report(unchecked=census.unchecked or [message])


def _assumed_loader(source: DatasetSource, census: Census, batch_size: int | None) -> Loader | None:
    if batch_size is None:
        return None
    framework = framework_of(source.held.value)
    tensors = {field.kind for whole in list(census.counts())[:1] for field in fields(whole)}
    return Loader(framework or ("torch" if "torch" in tensors else "paddle"), batch_size)


def _order_met(group: Group) -> tuple[bool, float, int]:
    first = group.positions.first if group.positions else 0
    return group.finding.severity != "error", group.finding.step or inf, first


def _described(group: Group, source: DatasetSource, census: Census, options: Options) -> Finding:
    finding, positions, whole = group.finding, group.positions, _whole(source)
    if not positions:
        return finding
    # In a scan that was cut short, the bad samples only seem to keep together.
    if finding.code == "collate/ragged" or census.seen < len(source):
        return replace(about(finding, positions, source, census.seen), details=finding.details)
    shared = tuple(map(Detail, traits(positions, source, census, options)))
    finding = replace(finding, details=(*shared, *finding.details))
    if whole is not source:
        positions = Positions.of(int(source.sample(position)) for position in positions)
    return about(finding, positions, whole, max(len(whole), census.seen))


def _whole(source: DatasetSource) -> DatasetSource:
    """Where a sampler picks some indices, patterns and skip lists still speak of the dataset's."""
    if source.keys is None or isinstance(source.held.value, Mapping):
        return source
    if not all(isinstance(key, int) for key in source.keys):
        return source
    return replace(source, keys=None, length=len(source.held.value))


def _unread_rest(source: StreamSource, census: Census) -> list[str]:
    names = {"name": source.name, "seen": f"{census.seen:,}"}
    if census.seen >= source.limit and census.seen != len(source):
        return [tr("{name} after its first {seen} samples: raise --limit to read more", **names)]
    if any(fault.fatal and census.seen - 1 in where for fault, where in census.faults.items()):
        return [tr("{name} after its first {seen} samples: the error ended its iterator", **names)]
    return []


def _unjudged(verdicts: Verdicts, source: DatasetSource) -> list[str]:
    if not verdicts.counts:
        return []
    if verdicts.usual[0] == "object":
        message = tr(
            "the shapes in {name}: its samples are {type} objects, not arrays, tuples or dicts",
            name=source.name,
            type=verdicts.usual[2],
        )
        return [message]
    if verdicts.loader or verdicts.prebatched or not verdicts.norm.ragged:
        return []
    message = tr(
        "whether {field} of {name} can be batched: that depends on the collate function, "
        "so check the loader instead, or give --batch-size for the default one",
        field=field_name(verdicts.norm.ragged[0].path),
        name=source.name,
    )
    return [message]
