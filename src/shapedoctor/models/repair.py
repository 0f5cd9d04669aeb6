"""The repair search. A repair is a claim that was re-run: the edited source is read afresh and
traced in every state, and must then show no error."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

from shapedoctor.core.errors import CannotCheck
from shapedoctor.core.findings import Edit
from shapedoctor.core.options import Inputs
from shapedoctor.core.source import chained
from shapedoctor.models.blame import FURTHER_EDIT, Blame, Cure
from shapedoctor.models.dims import Knob
from shapedoctor.models.graph import Fault, Graph, Model

_MOST_TRACES = 30
_ENOUGH_REPAIRS = 3
_FOLLOW_UPS = 3
_WARNING = -4.0
_HOPELESS = 6.0
"""A cure this far behind a verified one, in log odds, is not worth a trace."""


@dataclass(frozen=True, eq=False)
class Attempt:
    """The model, in each of its states, after some cures."""

    models: Sequence[Model]
    graphs: Sequence[Graph]
    steps: tuple[tuple[Fault, Cure], ...] = ()
    edits: tuple[Edit, ...] = ()
    inputs: Inputs | None = None

    @cached_property
    def errors(self) -> list[Fault]:
        return [fault for graph in self.graphs for fault in graph.errors]

    @property
    def score(self) -> float:
        later = (_as_follow_up(cure) for _, cure in self.steps[1:])
        warnings = sum(len(graph.faults) for graph in self.graphs) - len(self.errors)
        return self.steps[0][1].score + sum(later) + _WARNING * min(warnings, 2)

    def model_of(self, fault: Fault) -> Model:
        return self.models[self.graphs.index(fault.node.graph)]


@dataclass
class Outcome:
    verified: list[Attempt]
    """Best first."""
    untestable: list[Cure]
    """Right by the arithmetic, but the source cannot be edited safely."""
    refuted: list[Cure]


def search(start: Attempt, blame: Blame, cures: Sequence[Cure]) -> Outcome:
    """Try cures for the first error, best first, following up any that gets the model further."""
    outcome = Outcome([], [], [])
    order = count()
    queue = [(-cure.outlook, next(order), start, cure) for cure in _with_twins(blame, cures)]
    heapq.heapify(queue)
    traces = 0
    while queue and traces < _MOST_TRACES:
        outlook, _, base, cure = heapq.heappop(queue)
        if not _worth_trying(base, cure, -outlook, outcome.verified):
            continue
        edits, inputs = _as_edits(base, cure)
        if not edits and not inputs:
            if base is start and not cure.faults_left:
                outcome.untestable.append(cure)
            continue
        traces += 1
        attempt = _rerun(base, cure, edits, inputs)
        if attempt and not attempt.errors and _hides_nothing(attempt, start):
            outcome.verified.append(_as_one_input(attempt))
            outcome.verified.sort(key=lambda found: -found.score)
        elif attempt and attempt.errors and _got_further(attempt, base):
            if base is start and cure.changes_input:
                outcome.refuted.append(cure)
            fault = attempt.errors[0]
            follow_ups = Blame(fault.node.graph).cures(fault)
            if attempt.inputs:  # Half a change of input and half an edit is no repair to apply.
                follow_ups = [other for other in follow_ups if other.changes_input]
            for follow_up in follow_ups[:_FOLLOW_UPS]:
                hope = attempt.score + _as_follow_up(follow_up)
                hope += follow_up.outlook - follow_up.score
                heapq.heappush(queue, (-hope, next(order), attempt, follow_up))
        elif base is start:
            outcome.refuted.append(cure)
    return outcome


def _as_follow_up(cure: Cure) -> float:
    """A later cure only completes the first, so it can count against it but not for it."""
    return min(cure.score, 3.0) + FURTHER_EDIT


def _with_twins(blame: Blame, cures: Sequence[Cure]) -> list[Cure]:
    likeliest = sorted(cures, key=lambda cure: -cure.score)[:2]
    return [*cures, *filter(None, map(blame.across_twins, likeliest))]


def _worth_trying(base: Attempt, cure: Cure, outlook: float, verified: Sequence[Attempt]) -> bool:
    if not verified:
        return True
    first = base.steps[0][1] if base.steps else cure
    found = [attempt.steps[0][1] for attempt in verified]
    if first in found:
        return False
    if first.changes_input:  # Another input size is always worth knowing, once.
        return len(base.steps) < 3 and not any(other.changes_input for other in found)
    if first.changes and sum(other.nodes == first.nodes for other in found) >= 2:
        return False
    has_a_catch = cure.faults_left or (found[0].safe and not first.safe)
    if has_a_catch and outlook < verified[0].score:
        return False
    edited = sum(not other.changes_input for other in found)
    return edited < _ENOUGH_REPAIRS and (not edited or outlook > verified[0].score - _HOPELESS)


def _as_edits(base: Attempt, cure: Cure) -> tuple[Sequence[Edit], Inputs | None]:
    if cure.proposal:
        return cure.proposal.edits, cure.proposal.inputs
    fault = base.errors[0]
    edits = base.model_of(fault).edits(cure.changes)
    if edits is None and cure.changes_input:
        return (), fault.node.graph.inputs_with(cure.changes)
    return edits or (), None


def _rerun(
    base: Attempt, cure: Cure, edits: Sequence[Edit], inputs: Inputs | None
) -> Attempt | None:
    all_edits = chained(base.edits, edits)
    inputs = {**(base.inputs or {}), **(inputs or {})} or None
    if all_edits is None or (base.steps and all_edits and inputs):
        return None
    try:
        models = [model.edited(edits) if edits else model for model in base.models]
        graphs = [model.trace(inputs) for model in models]
    except CannotCheck:
        return None
    return Attempt(models, graphs, (*base.steps, (base.errors[0], cure)), all_edits, inputs)


def _as_one_input(attempt: Attempt) -> Attempt:
    """Several changes of the input in a row are one: to the last shape."""
    (fault, _), *later = attempt.steps
    if not (later and attempt.inputs and all(cure.changes for _, cure in attempt.steps)):
        return attempt
    changes = {
        dim: size
        for name, shape in attempt.inputs.items()
        for dim, size in zip(fault.node.graph.inputs[name].dims or (), shape, strict=False)
        if isinstance(dim, Knob) and dim.value != size
    }
    return replace(attempt, steps=((fault, Cure(attempt.score - FURTHER_EDIT, changes)),))


def _hides_nothing(attempt: Attempt, start: Attempt) -> bool:
    """An edit must not end a fault by making shapes unknown, or a map too small to use."""
    fault = start.errors[0]
    after = attempt.graphs[start.graphs.index(fault.node.graph)]
    doubts = (warning for warning in after.faults if warning.code.startswith("too-small"))
    if any(warning.node.name == fault.node.name for warning in doubts):
        return False
    if len(after.unchecked) <= len(fault.node.graph.unchecked):
        return True
    same = (node for node in after.nodes if node.name == fault.node.name)
    return any(node.outputs and None not in (t.dims for t in node.outputs) for node in same)


def _got_further(attempt: Attempt, base: Attempt) -> bool:
    def progress(at: Attempt) -> tuple[int, int, int, int]:
        fault = at.errors[0]
        state = at.graphs.index(fault.node.graph)
        return state, fault.node.position, bool(fault.checks), -len(fault.checks)

    return progress(attempt) > progress(base) or len(attempt.errors) < len(base.errors)
