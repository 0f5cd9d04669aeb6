"""Datasets, array files and image folders, all as the same kind of census."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from shapedoctor.core.findings import Finding
from shapedoctor.core.options import Options
from shapedoctor.core.report import Report
from shapedoctor.core.targets import Kind, Target
from shapedoctor.data.census import Census, Positions
from shapedoctor.data.findings import about
from shapedoctor.data.loaders import Loader, epoch_of
from shapedoctor.data.scan import Source, scan
from shapedoctor.data.signature import FieldPath
from shapedoctor.data.sources import dataset_source, is_a, is_stream
from shapedoctor.data.values import Bounds


@dataclass(frozen=True)
class Samples:
    source: Source
    census: Census
    """With the range of each field."""
    outside: Callable[[FieldPath, Bounds], Positions]
    """Reads the data again, so it is asked only when a range shows that some sample is."""
    batch_size: int | None = None
    drop_last: bool = False
    batched: bool = False
    """Whether each signature is that of a whole batch."""
    members: Callable[[Positions], Positions] = lambda positions: positions
    """The samples in these batches, where the census counted a loader's batches."""

    def blaming(self, finding: Finding, positions: Positions) -> Finding:
        return about(finding, positions, self.source, max(len(self.source), self.census.seen))


def read_samples(data: Target, options: Options) -> tuple[Report, list[Samples]]:
    """The data's own report, and each set of samples that it holds."""
    if data.kind is Kind.IMAGES:
        return _images(Path(data.path or data.name), options)
    if data.kind is Kind.ARRAYS:
        return _arrays(data.value or [Path(data.name)], options)
    return _dataset(data, options)


def _dataset(data: Target, options: Options) -> tuple[Report, list[Samples]]:
    from shapedoctor.data.datasets import survey

    found = survey(data, options, ranges=True)
    source, loader = found.source, found.loader

    def outside(read: Any, path: FieldPath, bounds: Bounds) -> Positions:
        return scan(replace(read, bounds={path: bounds}), options).outside[path]

    samples = Samples(source, found.census, partial(outside, source), options.batch_size)
    if loader is None:
        batched = any(is_a(source.held.value, name) for name in ("PyDataset", "DatasetV2"))
        return found.report, [replace(samples, batched=batched)]
    samples = replace(samples, batch_size=loader.batch_size, drop_last=loader.drop_last)
    if not loader.has_own_collate:
        return found.report, [replace(samples, batched=not loader.batches)]

    # Only the user's collate function knows what the model gets, so its batches are counted.
    def collated(batches: list[list[Any]] | None, size: int) -> Any:
        made = _Batches(loader, batches) if batches is not None else _StreamBatches(loader, size)
        return dataset_source(data, made, ranges=True, limit=options.limit)

    keys = [source.sample(position) for position in range(len(source))]
    positions = {key: position for position, key in enumerate(keys)}
    batches = None if is_stream(loader.live.dataset) else epoch_of(loader) or []
    singly = collated(None if batches is None else [[key] for key in keys], 1)

    def members(numbers: Positions) -> Positions:
        size = loader.batch_size
        if batches is None:
            return Positions.of(n * size + k for n in numbers for k in range(size))
        return Positions.of(positions[key] for n in numbers for key in batches[n])

    census = scan(collated(batches, loader.batch_size), options)
    samples = replace(samples, census=census, outside=partial(outside, singly), members=members)
    return found.report, [replace(samples, batched=True)]


@dataclass
class _Batches:
    loader: Loader
    batches: list[list[Any]]

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, index: int) -> Any:
        return self.loader.collate([self.loader.live.dataset[key] for key in self.batches[index]])


@dataclass
class _StreamBatches:
    loader: Loader
    size: int

    def __iter__(self) -> Iterator[Any]:
        samples = iter(self.loader.live.dataset)
        while batch := list(islice(samples, self.size)):
            yield self.loader.collate(batch)


def _arrays(paths: Iterable[Path], options: Options) -> tuple[Report, list[Samples]]:
    from shapedoctor.data.arrays.jobs import survey

    def outside(number: int, path: FieldPath, bounds: Bounds) -> Positions:
        return survey(list(paths), options, {path: bounds}).scanned[number][1].outside[path]

    found = survey(list(paths), options, {})
    return found.report, [
        Samples(source, census, partial(outside, number), options.batch_size)
        for number, (source, census) in enumerate(found.scanned)
    ]


def _images(path: Path, options: Options) -> tuple[Report, list[Samples]]:
    from shapedoctor.data.images.survey import survey

    found, census = survey(path, options), Census()
    labels = _class_numbers(found.source.listing)
    for image, positions in found.census.signatures.items():
        pair = "sequence", None, (image, ("number", (), "int"))
        census.signatures[pair if labels else image] = positions
    census.seen = found.census.seen
    if labels:
        census.widen((1,), min(labels.values()), max(labels.values()))

    def outside(_: FieldPath, bounds: Bounds) -> Positions:
        return Positions.of(
            n for n, label in labels.items() if not bounds.low <= label < bounds.high
        )

    return found.report, [Samples(found.source, census, outside, options.batch_size)]


def _class_numbers(listing: Any) -> Mapping[int, int]:
    """By position. A list's numbers stand as written; folders are numbered in order of name."""
    given = {n: label for n, label in enumerate(listing.labels) if label is not None}
    if listing.lines:
        return {n: int(label) for n, label in given.items() if re.fullmatch(r"-?\d+", label)}
    numbers = {name: number for number, name in enumerate(sorted(set(given.values())))}
    return {position: numbers[label] for position, label in given.items()}
