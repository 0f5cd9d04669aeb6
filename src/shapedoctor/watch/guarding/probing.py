"""Reads a few samples from all over a dataset, and leaves no trace of having done so."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from shapedoctor.data.census import Census
from shapedoctor.data.process import Worker, can_fork
from shapedoctor.data.randomness import kept_random_state
from shapedoctor.data.reading import read_stretch
from shapedoctor.data.signature import Signature, signature

_FIRST, _MOST = 16, 64
"""If the first samples agree, the rest are not read."""
_PATIENCE_SECONDS = 60
# Steps of this share of the length never fall in with a dataset's own period.
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class _Spread:
    """A scan's source."""

    dataset: Any
    indices: Sequence[int]
    name: str = ""

    def __len__(self) -> int:
        return len(self.indices)

    def examine(self, position: int, census: Census, /) -> None:
        census.count(position, signature(self.dataset[self.indices[position]]))

    def sample(self, position: int, /) -> int:
        return self.indices[position]


def probe(dataset: Any, among: Sequence[int], *, aside: bool) -> list[tuple[int, Signature]]:
    """The index and signature of each sample that could be read.

    With `aside`, a forked process does the reading where one can. Then the dataset's own random
    generators, caches and lazily opened files stay as they were, too.
    """
    places = dict.fromkeys(int(turn * _GOLDEN % 1 * len(among)) for turn in range(1, _MOST + 1))
    source = _Spread(dataset, [among[place] for place in places] if among else [])
    census = _read_aside(source) if aside and can_fork() else _read_here(source)
    return [
        (source.indices[position], whole)
        for whole, positions in census.signatures.items()
        for position in positions
    ]


def _read_here(source: _Spread) -> Census:
    with kept_random_state():
        return _read(source, lambda stretch: read_stretch(source, stretch, [0]))


def _read_aside(source: _Spread) -> Census:
    worker = Worker(source)

    def read(stretch: range) -> Census:
        worker.send(stretch)
        if worker.connection.poll(_PATIENCE_SECONDS) and (census := worker.receive()):
            return census
        raise ChildProcessError

    try:
        return _read(source, read)
    except ChildProcessError:  # This dataset does not survive a fork.
        return _read_here(source)
    finally:
        worker.stop()


def _read(source: _Spread, read: Callable[[range], Census]) -> Census:
    census = read(range(min(_FIRST, len(source))))
    if len(census.signatures) != 1 or census.faults:
        census.merge(read(range(census.seen, len(source))))
    return census
