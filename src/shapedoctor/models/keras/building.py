"""Builds a model under watch: where each layer was made and called, and which call failed."""

import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NamedTuple

from shapedoctor.core.findings import Location
from shapedoctor.core.frames import is_user_file, shown
from shapedoctor.models.keras.library import (
    MERGES,
    fresh_names,
    intercepted,
    keras,
    tensors_in,
    weightless,
)
from shapedoctor.models.traced import stacks
from shapedoctor.models.traced.origins import Site
from shapedoctor.models.traced.stacks import Stack

_WRAPPERS = ("error_handler", "__call__")


class Call(NamedTuple):
    operation: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    at: Location | None = None
    """The user's line, if their own code made the call."""


@dataclass
class Build:
    """A model, or as much as was built of it before `error`."""

    model: Any = None
    error: Exception | None = None
    failed: Call | None = None
    births: dict[Any, Stack] = field(default_factory=dict)
    """By layer or operation; each stack starts in its outermost constructor within Keras."""
    calls: dict[int, tuple[Any, Location]] = field(default_factory=dict)
    """By the identity of a call's first output, which is kept so that it stays unique."""

    def noting_births(self) -> AbstractContextManager[None]:
        def born(original: Any, operation: Any, *args: Any, **kwargs: Any) -> None:
            original(operation, *args, **kwargs)
            self.births[operation] = stacks.capture(_constructor(operation))

        return intercepted(keras.Operation, "__init__", born)

    def site(self, operation: Any, name: str, index: int | None = None) -> Site | None:
        stack = self.births.get(operation)
        if not stack:
            return None
        if name == "shape" and [frame.code.co_name for frame in stack[1:2]] == ["add"]:
            # Sequential made this input from its first layer's argument.
            return self.site(stack[1].variables["layer"], "input_shape", index)
        return Site.of_parameter(stack, name, index)

    def place(self, operation: Any) -> Location:
        return stacks.users_line(self.births.get(operation, ()), operation.name)


def build(make: Callable[[], Any], shapes: Mapping[int, tuple[int, ...]] | None = None) -> Build:
    """`shapes` replace those of the inputs, numbered in the order in which they are made."""
    with weightless(), fresh_names():
        made = _Watcher(shapes or {}).make(make)
    if made.error and not made.failed:  # Some code needs real values, or names already taken.
        return _Watcher(shapes or {}).make(make)
    return made


def caller() -> Location | None:
    """The line that called a layer, if it is the user's."""
    frames = stacks.outwards(sys._getframe())
    frame = next(f for f in frames if not stacks.is_ours(f) and f.f_code.co_name not in _WRAPPERS)
    file = frame.f_code.co_filename
    return Location(shown(file), frame.f_lineno) if is_user_file(file) else None


class _Watcher:
    def __init__(self, shapes: Mapping[int, tuple[int, ...]]) -> None:
        self._build, self._shapes = Build(), shapes
        self._inputs = 0

    def make(self, make: Callable[[], Any]) -> Build:
        """A captured stack ends at this name, so whoever asked for the check is never blamed."""
        try:
            with (
                self._build.noting_births(),
                intercepted(keras.layers.InputLayer, "__init__", self._input),
                intercepted(keras.Layer, "__call__", self._called),
                intercepted(keras.Operation, "symbolic_call", self._called),
            ):
                self._build.model = make()
        except Exception as error:
            self._build.error = error
        return self._build

    def _input(self, original: Any, layer: Any, *args: Any, **kwargs: Any) -> None:
        original(layer, *args, **kwargs)
        if shape := self._shapes.get(self._inputs):
            layer._batch_shape = layer.output._shape = (layer.batch_shape[0], *shape[1:])
        self._inputs += 1

    def _called(self, original: Any, operation: Any, *args: Any, **kwargs: Any) -> Any:
        at = caller()
        try:
            outputs = original(operation, *args, **kwargs)
        except Exception:
            self._build.failed = Call(operation, args, kwargs, at)  # The outermost call's stays.
            if (outputs := _as_if_alike(operation, args, kwargs)) is None:
                raise
            self._build.failed = None
        if at and (tensors := tensors_in(outputs)):
            self._build.calls[id(tensors[0])] = tensors[0], at
        return outputs


def _constructor(operation: Any) -> FrameType | None:
    found = None
    for frame in stacks.outwards(sys._getframe()):
        if stacks.is_ours(frame):
            continue
        if frame.f_locals.get("self") is not operation or is_user_file(frame.f_code.co_filename):
            return found or frame
        found = frame
    return found


def _as_if_alike(operation: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Lets a build go on past branches that differ in size, so that one repair can cure all joins.

    The call stays in the model as it was made, and a trace meets its fault again.
    """
    parts = tensors_in(args)
    if not isinstance(operation, MERGES) or len({part.ndim for part in parts}) != 1:
        return None
    shape, axis = list(parts[0].shape), getattr(operation, "axis", None)
    if axis is not None and -len(shape) <= axis < len(shape):
        sizes = [part.shape[axis] for part in parts]
        shape[axis] = None if None in sizes else sum(sizes)
    output = keras.KerasTensor(tuple(shape), parts[0].dtype)
    keras.src.ops.node.Node(operation, args, kwargs, output)
    return output
