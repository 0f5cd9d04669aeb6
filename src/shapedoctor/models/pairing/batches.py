"""Which fields of a sample the model is fed, which are targets, and what a batch of them is."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from shapedoctor.core.findings import Shape
from shapedoctor.data.signature import ARRAYS, Field, FieldPath, Signature, field_name, fields
from shapedoctor.models.graph import Model

_TARGET_NAMES = re.compile(
    r"label|target|class|(?<!attention_)mask|seg|^(y|gt)(_|$)", re.IGNORECASE
)
_BOOKKEEPING = re.compile(r"(^|_)(id|idx|index|weights?|len|lengths?|size)$", re.IGNORECASE)
_COLLATED_DTYPES = {"int": "int64", "float": "float64"}
_USUAL_BATCH = 2


class Fed(Model, Protocol):
    """A model that can be paired with data."""

    @property
    def framework(self) -> str: ...

    def input_names(self) -> tuple[list[str], int]:
        """Its inputs, and how many of them it must be given."""


class Column(NamedTuple):
    """One field of a batch."""

    path: FieldPath
    shape: tuple[int, ...]
    dtype: str | None
    """None for an image or a list, which loading code has yet to turn into a tensor."""

    @property
    def name(self) -> str:
        return field_name(self.path)


@dataclass(frozen=True)
class Batch:
    inputs: tuple[tuple[str, Column], ...]
    """Keyed by the model's name for the input, or by position."""
    targets: tuple[Column, ...]

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {key: column.shape for key, column in self.inputs}


@dataclass(frozen=True)
class Batcher:
    names: list[str]
    required: int
    size: int | None
    """None if the samples are batches already."""
    channels_last: bool
    framework: str

    @classmethod
    def of(cls, model: Fed, size: int | None, batched: bool) -> "Batcher":
        names, required = model.input_names()
        first: Shape = next(iter(declared_inputs(model).values()), ((), None))[0] or ()
        fixed = first[0] if first and isinstance(first[0], int) else _USUAL_BATCH
        last = model.framework == "keras" or (len(first) > 3 and first[-1] in (1, 3, 4))
        return cls(
            names, max(required, 1), None if batched else size or fixed, last, model.framework
        )

    def batch(self, whole: Signature) -> Batch | None:
        """None if the sample has too few numeric fields to feed the model."""
        numeric = [field for field in fields(whole) if _is_numeric(field)]
        inputs = self._inputs(numeric)
        if len(inputs) < self.required:
            return None
        rest = [field for field in numeric if field not in inputs.values()]
        named = [field for field in rest if _TARGET_NAMES.search(_key(field))]
        second = [f for f in rest if f.path[:1] == (1,) and self.framework == "keras"]  # (x, y)
        targets = second or named or [f for f in rest if not _BOOKKEEPING.search(_key(f))]
        is_loaded = all(field.kind != "image" for field in inputs.values())
        return Batch(
            tuple((key, self._column(field, True)) for key, field in inputs.items()),
            tuple(self._column(field, is_loaded) for field in targets),
        )

    def _inputs(self, numeric: list[Field]) -> dict[str, Field]:
        by_key = {_key(field): field for field in numeric}
        named = {n: by_key[n] for n in self.names if n in by_key and not n.startswith("label")}
        if named and named.keys() >= set(self.names[: self.required]):
            return named
        grouped = [field for field in numeric if len(field.path) > 1 and field.path[0] == 0]
        if len(grouped) > 1 and not self.names:  # As Keras takes them: ((a, b), target).
            return {_key(field) or str(place): field for place, field in enumerate(grouped)}

        def unlikely(field: Field) -> tuple[bool, bool]:
            is_scalar = self.required == 1 and len(field.shape) == (self.size is None)
            return bool(_TARGET_NAMES.search(_key(field))), is_scalar

        chosen = sorted(numeric, key=unlikely)[: self.required]
        return {str(place): field for place, field in enumerate(chosen)}

    def _column(self, field: Field, is_loaded: bool) -> Column:
        shape = tuple(int(size or 0) for size in field.shape)
        if field.kind == "image":
            *sides, channels = shape if len(shape) > 2 else (*shape, 1)
            shape = (*sides, channels) if self.channels_last else (channels, *sides)
        is_final = is_loaded and field.kind in (*ARRAYS, "number")
        dtype = _COLLATED_DTYPES.get(field.dtype, field.dtype) if is_final else None
        return Column(field.path, shape if self.size is None else (self.size, *shape), dtype)


def declared_inputs(model: Fed) -> Mapping[str, tuple[Shape | None, str | None]]:
    """The shape and dtype of each input, for a model that states them."""
    return model.declared() if hasattr(model, "declared") else {}


def _is_numeric(field: Field) -> bool:
    numeric_kinds = (*ARRAYS, "number", "list", "image")
    return field.kind in numeric_kinds and field.dtype not in ("str", "object", "")


def _key(field: Field) -> str:
    return next((key for key in reversed(field.path) if isinstance(key, str)), "")
