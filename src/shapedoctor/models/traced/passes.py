"""One watched forward pass, after which the model is as it was."""

from __future__ import annotations

import random
import sys
import warnings
from collections import OrderedDict, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

from shapedoctor.core.usercode import prints_to_stderr
from shapedoctor.models.dims import history
from shapedoctor.models.traced.framework import replaced
from shapedoctor.models.traced.inputs import Feed
from shapedoctor.models.traced.layout import Layout
from shapedoctor.models.traced.recorder import EmptyMap, Recorder
from shapedoctor.models.traced.rules.windows import WINDOWS
from shapedoctor.models.traced.steps import Step

_CONTAINERS = (dict, OrderedDict, list, set, deque)


@dataclass(frozen=True)
class Pass:
    recorder: Recorder
    error: BaseException | None

    @property
    def failed_step(self) -> Step | None:
        """The recorded call whose exception ended the pass, perhaps wrapped in another."""
        raised, step = self.recorder.raised or (None, None)
        ended = self.error and raised in (self.error, self.error.__cause__, self.error.__context__)
        return step if ended else None

    @property
    def is_explained(self) -> bool:
        """Whether the rules and the framework agree on all that happened."""
        failed = self.failed_step
        foreseen = self.error is None or bool(failed and failed.complaint)
        return foreseen and self.recorder.doubted is None


def forward_pass(
    layout: Layout,
    feeds: Sequence[Feed],
    shape_only: bool,
    phase: str | None,
    carry_on_from: int | None,
) -> Pass:
    framework, model = layout.framework, layout.model
    recorder = Recorder(layout, shape_only, carry_on_from)
    given = {
        feed.name: framework.filled(model, feed.shape, feed.dtype, feed.value, shape_only)
        for feed in feeds
    }
    for name, tensor in given.items():
        recorder.input(name, tensor)
    args = [given[feed.name] for feed in feeds if feed.positional]
    kwargs = {feed.name: given[feed.name] for feed in feeds if not feed.positional}
    error = None
    with _left_as_found(layout), prints_to_stderr(), _layers_watched(recorder):
        for layer in layout.layers.values() if phase else ():
            layer.training = phase == "train"
        try:
            with framework.random_state_kept(), framework.tracing(model, recorder):
                returned = recorder.tensors(model(*args, **kwargs))
            recorder.graph.outputs = [t for t in map(recorder.known, returned) if t]
        except (Exception, SystemExit, EmptyMap) as raised:
            error = raised
    _mark_image_axes(recorder)
    return Pass(recorder, error)


@contextmanager
def random_state_kept() -> Iterator[None]:
    numpy = sys.modules["numpy"].random
    states = random.getstate(), numpy.get_state()
    try:
        yield
    finally:
        random.setstate(states[0])
        numpy.set_state(states[1])


@contextmanager
def _layers_watched(recorder: Recorder) -> Iterator[None]:
    """Hooks could not give a stand-in for a layer that fails, and would touch the model."""
    call = recorder.framework.layer_class.__call__

    def watched(layer: Any, /, *args: Any, **kwargs: Any) -> Any:
        run = partial(call, layer, *args, **kwargs)
        return recorder.layer(layer, args, kwargs, run) if recorder.listening else run()

    with replaced(recorder.framework.layer_class, "__call__", watched):
        yield


@contextmanager
def _left_as_found(layout: Layout) -> Iterator[None]:
    """Undo what a forward pass stores on its layers: caches, counters, lists of features."""
    held: list[Any] = [vars(layer) for layer in layout.layers.values()]
    held += [value for values in held for value in values.values() if type(value) in _CONTAINERS]
    copies = list(map(copy, held))
    try:
        with random_state_kept(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        for container, saved in zip(held, copies, strict=True):
            container.clear()
            (container.update if hasattr(container, "update") else container.extend)(saved)


def _mark_image_axes(recorder: Recorder) -> None:
    """The axes that a window slides along; failing that, those after a channel axis."""
    graph = recorder.graph
    slid = history(dim.operands[0] for dim in graph.derived if dim.formula in WINDOWS)
    for name, tensor in graph.inputs.items():
        dims = tensor.dims or ()
        axes = tuple(axis for axis, dim in enumerate(dims) if dim in slid and axis)
        if axes or len(dims) > 3:
            graph.image_axes[name] = axes or tuple(range(2, len(dims)))
