"""Gives each error of a model its suspects, its story and its repairs, and drops the echoes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from shapedoctor.core.findings import Cause, Finding, Fix
from shapedoctor.models import claims
from shapedoctor.models.blame import Blame, Cure, parted
from shapedoctor.models.dims import Role
from shapedoctor.models.graph import Fault, Graph, Model, Node
from shapedoctor.models.repair import Attempt, Outcome, search
from shapedoctor.models.story import story

_MOST_SUSPECTS = 5
_MOST_EXPLAINED = 20
"""Faults past this many are listed without a search for their cause."""
_WEIGHTS_STILL_LOAD = 2.0
_DATA_MUST_CHANGE = -3.0
_FAR_FETCHED = 10.0
"""A cure this far behind the best, in log odds, would only bury the likely ones."""


def explain_errors(
    states: Sequence[Model], graphs: Sequence[Graph]
) -> dict[Fault, tuple[Finding, list[Node]]]:
    """The errors that are no echoes, each as a finding and with the layer most to blame."""
    start = Attempt(states, graphs)
    blame_for = cache(Blame)
    first = start.errors[0]
    blame = blame_for(first.node.graph)
    cures = blame.cures(first)
    outcome = search(start, blame, cures)
    fixes = _fixes(outcome, start, blame)
    explained = {}
    for number, fault in enumerate(_independent(start, outcome)):
        if number >= _MOST_EXPLAINED:
            explained[fault] = fault.finding(), list[Node]()
            continue
        blame, model = blame_for(fault.node.graph), start.model_of(fault)
        likeliest = _by_evidence(cures, outcome) if fault is first else blame.cures(fault)
        blamed = likeliest[0].nodes[:1] if likeliest else []
        # A verified repair cures every fault, so later findings need only the best one.
        own_fixes = fixes if fault is first else [fix for fix in fixes[:1] if fix.verified]
        finding = replace(
            fault.finding(),
            cause=_causes(fault, likeliest, blame, model),
            details=(*fault.details, *story(fault, blamed, blame.replay)),
            fixes=(*own_fixes, *fault.advice),
        )
        explained[fault] = finding, blamed
    return explained


def _independent(start: Attempt, outcome: Outcome) -> list[Fault]:
    """An echo is a fault that ends with another's cure or, failing a cure, shares its history."""
    firsts: dict[object, Fault] = {}
    for fault in start.errors:
        firsts.setdefault(fault.identity, fault)
    faults = firsts.values()
    if outcome.verified:
        needed_a_cure = {fault.identity for fault, _ in outcome.verified[0].steps}
        return [fault for fault in faults if fault.identity in needed_a_cure]
    kept: list[Fault] = []
    doubted: set[object] = set()
    for fault in faults:
        apart = parted(fault) if len(kept) < _MOST_EXPLAINED else set()
        doubtful = {dim for dim in apart if dim.operands} or apart
        if doubted.isdisjoint(doubtful):
            kept.append(fault)
        doubted |= doubtful
    return kept


def _by_evidence(cures: Sequence[Cure], outcome: Outcome) -> list[Cure]:
    """What the re-runs proved comes first; what they refuted is no suspect."""
    proven = [(attempt.score, attempt.steps[0][1]) for attempt in outcome.verified]
    proven += [(cure.score - 1, cure) for cure in outcome.untestable]
    proven.sort(key=lambda scored: -scored[0])
    return [cure for _, cure in proven] + [cure for cure in cures if cure not in outcome.refuted]


def _causes(fault: Fault, cures: Sequence[Cure], blame: Blame, model: Model) -> tuple[Cause, ...]:
    def candidates() -> Iterable[Cause]:
        likely = (cure for cure in cures if cure.outlook > cures[0].outlook - _FAR_FETCHED)
        yield from (claims.cause(cure, fault, model) for cure in likely)
        if not cures:
            knobs = (knob for knob in blame.suspects(fault) if knob.role is not Role.DILATION)
            yield from (claims.bare_cause(knob, fault, model) for knob in knobs)

    by_layer: dict[object, Cause] = {}
    for cause in candidates():
        by_layer.setdefault(cause.at.layer or cause.at, cause)
        if len(by_layer) == _MOST_SUSPECTS:
            break
    return tuple(by_layer.values())


def _fixes(outcome: Outcome, start: Attempt, blame: Blame) -> list[Fix]:
    state = start.graphs.index(blame.graph)

    def merit(attempt: Attempt) -> float:
        keeps_weights = not claims.reshaped_weights(blame.graph, attempt.graphs[state])
        cure = attempt.steps[0][1]
        if cure.changes and cure.changes_input:
            return attempt.score + _DATA_MUST_CHANGE
        return attempt.score + _WEIGHTS_STILL_LOAD * keeps_weights

    ranked = sorted(outcome.verified, key=merit, reverse=True)
    distinct: dict[object, Attempt] = {}
    for attempt in ranked:
        if attempt.score > outcome.verified[0].score - _FAR_FETCHED - _WEIGHTS_STILL_LOAD:
            distinct.setdefault(frozenset(attempt.edits) or attempt, attempt)
    fixes = [claims.verified_fix(attempt, start, blame) for attempt in distinct.values()]
    for cure in outcome.untestable[:1]:
        if cure.changes and all(cure.score > attempt.score - 1 for attempt in ranked):
            fixes.append(claims.untestable_fix(cure, blame.graph, start.models[state]))
    return list(dict.fromkeys(fixes))
