"""The loader that batches a dataset: a live one, or the one that `--batch-size` implies."""

import sys
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain, islice
from numbers import Integral
from typing import Any

import numpy as np

from shapedoctor.core.usercode import prints_to_stderr
from shapedoctor.data.randomness import kept_random_state, other_random_state
from shapedoctor.data.sources import Held, framework_of, is_a, is_stream

MOST_STEPS = 1_000_000
"""Drawn from a sampler that does not state its length."""

_DEFAULT_COLLATES = ("default_collate", "default_collate_fn")
_COMPARED_STEPS = 64


class Repeats(Enum):
    """Whether another run meets the samples in the same order, and why."""

    UNSHUFFLED = auto()
    BY_EPOCH = auto()
    """Paddle's `DistributedBatchSampler`, and so `Model.fit`."""
    OWN_SEED = auto()
    GLOBAL_SEED = auto()
    NO = auto()


@dataclass(frozen=True)
class Loader:
    framework: str
    batch_size: int
    drop_last: bool = False
    held: Held | None = None
    """None for a loader that is only assumed."""

    @property
    def live(self) -> Any:
        return self.held.value if self.held else None

    @property
    def collate(self) -> Any:
        return getattr(self.live, "collate_fn", None)

    @property
    def has_own_collate(self) -> bool:
        if self.collate is None or not self.batches:
            return False
        stock = str(getattr(self.collate, "__module__", "")).startswith(("torch.", "paddle."))
        return not (stock and getattr(self.collate, "__name__", "") in _DEFAULT_COLLATES)

    @property
    def batches(self) -> bool:
        """False with `batch_size=None`, where the dataset makes the batches itself."""
        return self.live is None or self.live.batch_sampler is not None

    @property
    def has_own_batch_sampler(self) -> bool:
        module = type(getattr(self.live, "batch_sampler", None)).__module__
        return not module.startswith(("torch.", "paddle.", "builtins"))


def loader_of(held: Held) -> Loader | None:
    live, framework = held.value, framework_of(held.value)
    if not (framework and is_a(live, "DataLoader")):
        return None
    sampler = live.batch_sampler
    size = live.batch_size or getattr(sampler, "batch_size", None) or 1
    return Loader(framework, size, bool(getattr(sampler, "drop_last", live.drop_last)), held)


def epoch_of(loader: Loader) -> list[list[Any]] | None:
    """The next epoch's batches of keys, or None if the sampler cannot be copied and run."""
    with kept_random_state():
        return _drawn(loader, None)


def repeats(loader: Loader, seeded: bool | None = None) -> Repeats:
    """Found by experiment: draw the first batches again, as other runs would.

    `seeded` says whether the script seeded the global generators, if the caller saw it.
    """
    with kept_random_state():
        usual = _drawn(loader, _COMPARED_STEPS) or []

    def holds(seeded_too: bool) -> bool:
        with other_random_state(seeded_too=seeded_too):
            return str(_drawn(loader, _COMPARED_STEPS)) == str(usual)

    # Several tries, since two shuffles of a tiny dataset can agree by chance.
    tries = range(1 if len(usual) > 8 else 8)
    if all(holds(seeded_too=True) for _ in tries):
        keys = [*chain.from_iterable(usual)]
        if keys == sorted(keys):
            return Repeats.UNSHUFFLED
        by_epoch = is_a(loader.live.batch_sampler, "DistributedBatchSampler")
        return Repeats.BY_EPOCH if by_epoch else Repeats.OWN_SEED
    if seeded is None:
        seeded = all(holds(seeded_too=False) for _ in tries)
    elif seeded:
        with kept_random_state():  # A sampler may hold an unseeded generator of its own.
            seeded = str(_drawn(loader, _COMPARED_STEPS)) == str(usual)
    return Repeats.GLOBAL_SEED if seeded else Repeats.NO


def keys_of(loader: Loader) -> Sequence[Any] | None:
    """The keys that the sampler can give, unless they are simply all of the indices."""
    live = loader.live
    if is_stream(live.dataset):
        return None
    with kept_random_state():
        first = next(chain.from_iterable(_drawn(loader, 1) or ()), 0)
    if not isinstance(first, Integral):
        return [*chain.from_iterable(epoch_of(loader) or ())]
    batcher = live.batch_sampler
    if isinstance(batcher, list | tuple):
        return sorted({int(key) for batch in batcher for key in batch})
    sampler: Any = getattr(live if batcher is None else batcher, "sampler", None)
    if is_a(sampler, "WeightedRandomSampler"):
        drawable: list[int] = np.flatnonzero(np.asarray(sampler.weights)).tolist()
        return None if len(drawable) == len(live.dataset) else drawable
    chosen = sampler.indices if is_a(sampler, "SubsetRandomSampler") else sampler
    return sorted(set(map(int, chosen))) if hasattr(chosen, "__getitem__") else None


def _drawn(loader: Loader, most: int | None) -> list[list[Any]] | None:
    try:
        with prints_to_stderr():
            return [*map(_plain, _batches(loader, most))]
    except Exception:  # The order is then reported as unknown; training will show the error.
        return None


def _batches(loader: Loader, most: int | None) -> Iterator[Any]:
    """Iterate a copy of the sampler, with the draws that the framework makes before it."""
    live = loader.live
    sampler = live.batch_sampler if loader.batches else getattr(live, "sampler", None)
    if sampler is None:
        sampler = range(len(live.dataset))
    # Copied together, since they may share one generator. The dataset is not copied.
    shared = {id(live.dataset): live.dataset}
    sampler, generator = deepcopy((sampler, getattr(live, "generator", None)), shared)
    steps = iter(sampler)
    if loader.framework == "torch":
        torch = sys.modules["torch"]
        torch.empty((), dtype=torch.int64).random_(generator=generator)
        if live.num_workers:
            steps = iter(sampler)
    elif live.num_workers:
        np.random.randint(low=0, high=sys.maxsize)
    steps = islice(steps, most or MOST_STEPS)
    return steps if loader.batches else ([key] for key in steps)


def _plain(batch: Any) -> list[Any]:
    """NumPy's and the frameworks' scalars as Python's."""
    return [key.tolist() if hasattr(key, "tolist") else key for key in batch]
