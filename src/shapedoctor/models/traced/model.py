"""A PyTorch or Paddle model as the diagnosis sees it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from math import prod

from shapedoctor.core.errors import CannotCheck
from shapedoctor.core.findings import Edit, Location
from shapedoctor.core.language import tr
from shapedoctor.core.options import Inputs, Options
from shapedoctor.core.targets import Target
from shapedoctor.core.wording import shape_text
from shapedoctor.models.dims import Knob
from shapedoctor.models.graph import Changes, Graph
from shapedoctor.models.traced import editor, failures, inputs
from shapedoctor.models.traced.builders import Built, FromRecipe, Live
from shapedoctor.models.traced.framework import Framework
from shapedoctor.models.traced.layout import Layout
from shapedoctor.models.traced.passes import Pass, forward_pass
from shapedoctor.models.traced.sources import Sources
from shapedoctor.models.traced.stacks import users_line

MOST_REAL_WEIGHTS = 1_000_000_000
_MOST_WAYS = 3


def load_with(framework: Framework, target: Target, options: Options) -> TracedModel:
    builder: FromRecipe | Live
    if target.recipe and target.value is None:
        builder = FromRecipe(framework, target.recipe)
    else:
        builder = Live(framework, framework.unwrapped(target.value))
    return TracedModel(target.name, builder, options)


@dataclass(eq=False)
class TracedModel:
    target: str
    builder: FromRecipe | Live
    options: Options
    sources: Sources = field(default_factory=Sources)
    dtypes: dict[str, str] = field(default_factory=dict)
    """By input, in NumPy's words. The others are guessed."""
    _ids: set[str] = field(default_factory=set)
    """The inputs that turned out to need integers."""
    _assumed: Inputs | None = None
    _copies: dict[tuple[Edit, ...], TracedModel] = field(init=False, default_factory=dict)
    _tried: Graph | None = field(init=False, default=None)
    """What `edits` saw when it ran this copy."""

    @property
    def name(self) -> str:
        if not self._assumed:
            return self.target
        shapes = ", ".join(map(shape_text, self._assumed.values()))
        return tr("{name} (input {shapes})", name=self.target, shapes=shapes)

    @property
    def framework(self) -> str:
        return self.builder.framework.name

    def trace(self, inputs: Inputs | None = None) -> Graph:
        if self._built.refusal:
            return self._built.refusal
        if self._tried and not inputs:
            return self._tried
        usual = self.options.inputs or self._assumed
        if not (usual or inputs):
            return self._traced_on_own_input()
        return self._traced({**self._by_name(usual or {}), **self._by_name(inputs or {})})

    def locate(self, knob: Knob) -> Location:
        return editor.locate(self.sources, knob)

    def edits(self, changes: Changes) -> Sequence[Edit] | None:
        """Where a number can be written in several ways, the first after which the model runs."""
        if len(changes) != 1:
            return editor.edits(self.sources, changes)
        [(knob, value)] = changes.items()
        ways = list(dict.fromkeys(islice(editor.ways(self.sources, knob, value), _MOST_WAYS)))
        if len(ways) > 1:
            return [next(filter(self._cures, ways), ways[0])]
        return ways or None

    def edited(self, edits: Sequence[Edit]) -> TracedModel:
        ready = self._copies.pop(tuple(edits), None)
        return ready or replace(self, sources=self.sources.edited(edits))

    def input_names(self) -> tuple[list[str], int]:
        """The parameters of `forward`, and how many of them have no default."""
        return ([], 1) if self._built.refusal else inputs.parameters(self._layout.model)

    def weights(self) -> dict[str, tuple[int, ...] | None]:
        """By the keys of the state dict. None for one that waits for its first input."""
        return {key: self.builder.framework.shape(weight) for key, weight in self._state().items()}

    def tied_weights(self) -> list[list[str]]:
        keys = defaultdict(list)
        for key, weight in self._state().items():
            keys[id(weight)].append(key)
        return [group for group in keys.values() if len(group) > 1]

    def locate_layer(self, name: str) -> Location:
        return users_line(self._layout.birth(name), name)

    def _cures(self, edit: Edit) -> bool:
        try:
            copy = self.edited([edit])
            copy._tried = copy.trace()
        except CannotCheck:
            return False
        self._copies[edit,] = copy
        return not copy._tried.errors

    def _state(self) -> dict[str, object]:
        return self.builder.framework.state(self._layout.model)

    @cached_property
    def _built(self) -> Built:
        return self.builder.build(self.sources, weightless=True)

    @cached_property
    def _layout(self) -> Layout:
        if self._built.refusal:
            raise CannotCheck(self._built.refusal.errors[0].message)
        return self._layout_of(self._built.model)

    @cached_property
    def _real_layout(self) -> Layout | None:
        """None for a model that is too large to be given weights."""
        if not self._built.weightless:
            return self._layout
        if sum(prod(shape or ()) for shape in self.weights().values()) > MOST_REAL_WEIGHTS:
            return None
        if self.builder.framework.fill(self._layout.model):
            return self._layout
        return self._layout_of(self.builder.build(self.sources, weightless=False).model)

    def _layout_of(self, model: object) -> Layout:
        builder = self.builder
        if not isinstance(model, builder.framework.layer_class):
            raise CannotCheck(tr("{name} is not a model", name=self.target))
        return Layout(
            builder.framework,
            model,
            self.sources,
            builder.home,
            partial(builder.twin, self.sources),
        )

    def _by_name(self, given: Inputs) -> Inputs:
        return inputs.by_name(self._layout.model, given)

    def _traced_on_own_input(self) -> Graph:
        layout = self._layout
        if examples := inputs.examples(layout):
            self._assumed = {str(n): tuple(example.shape) for n, example in enumerate(examples)}
            self.dtypes = {str(n): layout.framework.dtype(e) for n, e in enumerate(examples)}
            return self.trace()
        if (flat := inputs.flat_input(layout)) and (graph := self._traced_if_telling(flat)):
            self._assumed = flat
            return graph
        if self.sources.changed:  # A constructor was repaired, and now gets to its end.
            return Graph(unchecked=[str(inputs.unstated(layout, self.target))])
        raise inputs.unstated(layout, self.target)

    def _traced_if_telling(self, guess: Inputs) -> Graph | None:
        """None if what happened may be the guess's doing."""
        try:
            graph = self._traced(self._by_name(guess))
        except CannotCheck:
            return None
        return graph if inputs.owes_nothing_to_a_guess(graph) else None

    def _traced(self, shapes: Inputs) -> Graph:
        """Shape-only where that settles the matter; past a fault, carry on to find others."""
        run = (
            self._run(self._layout, shapes, True) if self.builder.framework.has_shape_only else None
        )
        if run is None or not run.is_explained:
            run = self._real_run(shapes, run)
        step = run.failed_step
        if step and step.complaint and step.prediction:
            layout, shape_only = run.recorder.layout, run.recorder.shape_only
            again = self._run(layout, shapes, shape_only, step.node.position)
            run = again if again.recorder.graph.errors else run
        return failures.concluded(run, self.target)

    def _real_run(self, shapes: Inputs, shape_only: Pass | None) -> Pass:
        if self._real_layout is not None:
            return self._run(self._real_layout, shapes, False)
        # Some shape-only kernels take fewer dtypes than the real ones.
        if shape_only and shape_only.error and "dtype" not in str(shape_only.error):
            return shape_only
        message = tr(
            "{name} needs a real pass, and has more than {most:,} weights",
            name=self.target,
            most=MOST_REAL_WEIGHTS,
        )
        raise CannotCheck(message)

    def _run(
        self, layout: Layout, shapes: Inputs, shape_only: bool, carry_on_from: int | None = None
    ) -> Pass:
        model = layout.framework.disposable(layout.model)
        used = layout if model is layout.model else self._layout_of(model)
        dtypes = dict.fromkeys(self._ids, "int64") | inputs.by_name(model, self.dtypes)
        feeds = inputs.feeds(used, shapes, dtypes)
        run = forward_pass(used, feeds, shape_only, self.options.phase, carry_on_from)
        floats = {feed.name for feed in feeds if feed.name not in dtypes and feed.value is None}
        if ids := floats & failures.inputs_read_as_ids(run):
            self._ids = self._ids | ids
            return self._run(layout, shapes, shape_only, carry_on_from)
        return run
