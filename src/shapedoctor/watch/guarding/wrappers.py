"""The datasets that `guard` returns. Each derives from the same framework class as the original."""

import operator
import sys
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from functools import cache
from types import new_class
from typing import Any

from shapedoctor.core.errors import CannotCheck
from shapedoctor.core.findings import Finding
from shapedoctor.core.language import tr, trn
from shapedoctor.data.signature import signature
from shapedoctor.data.sources import is_a, is_stream
from shapedoctor.watch.guarding.indexed import IndexedKeeper
from shapedoctor.watch.guarding.keeper import Keeper
from shapedoctor.watch.guarding.ledger import Ledger
from shapedoctor.watch.guarding.rules import Rules
from shapedoctor.watch.guarding.skipping import Skipped
from shapedoctor.watch.guarding.streams import StreamKeeper
from shapedoctor.watch.notices import say, say_finding
from shapedoctor.watch.paddle_reader import pass_on_reader_errors

_HOMES = ("torch.utils.data", "paddle.io")


class Guarded:
    """Attributes are read from the original, and set on it."""

    _keeper: Any

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "_keeper":  # A special method would go unguarded.
            raise AttributeError(name)
        return getattr(self._keeper.dataset, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._keeper.dataset, name, value)

    def __dir__(self) -> list[str]:
        return dir(self._keeper.dataset)

    def __repr__(self) -> str:
        return f"guard({self._keeper.dataset!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _around, (self._keeper,)


class _Indexed(Guarded):
    _keeper: IndexedKeeper

    def __len__(self) -> int:
        return len(self._keeper.indices)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        keeper = self._keeper
        if keeper.kept is not None:
            key = keeper.kept[operator.index(key)]
        try:
            sample = keeper.dataset[key]
        except Exception as error:
            return keeper.vet(key, error=error)
        return sample if signature(sample) == keeper.usual else keeper.vet(key, sample)


class _Batched(_Indexed):
    def __getitems__(self, keys: Sequence[Any]) -> Any:
        keeper = self._keeper
        own = keys if keeper.kept is None else [keeper.kept[key] for key in keys]
        try:
            samples = keeper.dataset.__getitems__(own)
        except Exception:
            samples = None  # Only one at a time can tell which of them is at fault.
        if samples is None:
            return [self[key] for key in keys]
        if not isinstance(samples, list) or len(samples) != len(own):  # Already one batch.
            return samples
        return [
            sample if signature(sample) == keeper.usual else keeper.vet(key, sample)
            for key, sample in zip(own, samples, strict=True)
        ]


class _Stream(Guarded):
    _keeper: StreamKeeper

    def __iter__(self) -> Iterator[Any]:
        return self._keeper.samples()


class _SizedStream(_Stream):
    def __len__(self) -> int:
        return len(self._keeper.dataset) - len(self._keeper.skip)


def guarded(
    dataset: Any,
    rules: Rules,
    skipped: Skipped | None = None,
    conclude: Callable[[Finding], None] = say_finding,
) -> Guarded:
    """`conclude` is given the summary."""
    _confirm_is_dataset(dataset)
    name, length = type(dataset).__name__, _length(dataset)
    skip = frozenset() if skipped is None else skipped.indices
    if skipped is not None and length is not None:
        skipped.confirm(length)
    if skip:
        left_out = trn(
            "leaving out {count} sample of {name}",
            "leaving out {count} samples of {name}",
            len(skip),
            name=name,
        )
        say(left_out)
    if "paddle" in sys.modules:
        pass_on_reader_errors()
    ledger = Ledger(name, length or 0, conclude)
    if is_stream(dataset):
        return _around(StreamKeeper(dataset, rules, ledger, skip))
    kept = array("q", (i for i in range(len(dataset)) if i not in skip)) if skip else None
    return _around(IndexedKeeper(dataset, rules, ledger, kept))


def _confirm_is_dataset(dataset: Any) -> None:
    name = type(dataset).__name__
    if is_a(dataset, "DataLoader") or is_a(dataset, "PyDataset"):
        raise CannotCheck(tr("{name} gives whole batches; guard a dataset of samples", name=name))
    if is_stream(dataset):
        is_dataset = isinstance(dataset, Iterable)
    else:
        is_dataset = _length(dataset) is not None and not isinstance(dataset, str | type)
    if not is_dataset:
        raise CannotCheck(
            tr("guard needs __getitem__ and __len__, or __iter__; {name} is no dataset", name=name)
        )


def _length(dataset: Any) -> int | None:
    try:
        return len(dataset)
    except (TypeError, RuntimeError):  # Paddle's base classes raise the second.
        return None


def _bases(dataset: Any, name: str) -> tuple[type, ...]:
    classes = (getattr(sys.modules[home], name) for home in _HOMES if home in sys.modules)
    return tuple(cls for cls in classes if isinstance(dataset, cls))


def _around(keeper: Keeper) -> Guarded:
    dataset = keeper.dataset
    ours: type[Guarded]
    if isinstance(keeper, StreamKeeper):
        ours = _SizedStream if isinstance(dataset, Sized) else _Stream
    else:
        ours = _Batched if getattr(dataset, "__getitems__", None) else _Indexed
    wrapper = _class(ours, *(_bases(dataset, "IterableDataset") or _bases(dataset, "Dataset")))()
    vars(wrapper)["_keeper"] = keeper
    return wrapper


@cache
def _class(*bases: type) -> type[Guarded]:
    return new_class("GuardedDataset", bases)
