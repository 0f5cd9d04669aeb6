"""Walks disagreeing sizes back to where their histories part, and weighs each possible cure."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from math import inf, log

from shapedoctor.models.dims import Dim, Knob, Role, history
from shapedoctor.models.graph import Changes, Fault, Graph, Node, Proposal
from shapedoctor.models.guesses import Guess, image_guess, pair_guesses, single_guess
from shapedoctor.models.habits import WINDOW_ROLES, Habits
from shapedoctor.models.replay import Replay, Trials, failing_nodes

# Scores are log odds. These say how often each kind of number is the one at fault.
_ROLE_ODDS = {Role.FAN_IN: 3.0, Role.EXTENT: 2.0, Role.INPUT: 1.0, Role.DILATION: -1.0}
_BEFORE_THE_FORK = -2.0
_BATCH_SIZE = -5.0
_EXTRA_NUMBER = -3.5
FURTHER_EDIT = -5.0
_SAFE = 6.0

# Bounds on the work per fault, whatever the size of the model.
_MOST_SUSPECTS = 160
_MOST_PAIRED = 6
_MOST_PROPOSALS = 12
_MOST_SIZE_TESTS = 10
_FAR_BEHIND = 8.0
_SIZES_TESTED = 64


@dataclass(frozen=True)
class Cure:
    """New numbers, or a reader's proposal, that should end a fault. Not yet verified."""

    score: float
    changes: Changes = field(default_factory=dict)
    proposal: Proposal | None = None
    faults_left: int = 0
    safe: bool = False
    """Every input size that worked still gives the same shapes, and more sizes work."""

    @property
    def outlook(self) -> float:
        return self.score + FURTHER_EDIT * min(self.faults_left, 8)

    @property
    def nodes(self) -> list[Node]:
        return list(dict.fromkeys(knob.node for knob in self.changes))

    @property
    def changes_input(self) -> bool:
        if self.proposal:
            return not self.proposal.edits
        return all(knob.role is Role.INPUT for knob in self.changes)


def parted(fault: Fault) -> set[Dim]:
    """The history that the disagreeing sizes do not share."""
    apart: set[Dim] = set()
    for check in fault.checks:
        sides = [history([dim]) for dim in check.operands]
        apart |= set.union(*sides) - (set.intersection(*sides) if len(sides) > 1 else set())
    return apart


class Blame:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.replay = Replay.of(graph)
        self.habits = Habits(graph)

    def suspects(self, fault: Fault) -> list[Knob]:
        """The numbers behind a fault: those after the fork first, then the oddest and nearest."""
        apart = parted(fault)
        behind = history(dim for check in fault.checks for dim in check.operands)
        knobs = [knob for node in self.graph.nodes[::-1] for knob in node.knobs if knob in behind]
        knobs.sort(key=lambda knob: (knob not in apart, -round(self.habits.oddity(knob))))
        return knobs[:_MOST_SUSPECTS]

    def cures(self, fault: Fault) -> list[Cure]:
        """Likeliest first."""
        suspects, apart, near = self.suspects(fault), parted(fault), self.replay.only(fault)
        guesses = [single_guess(knob, fault, self.habits) for knob in suspects]
        if image := self.graph.image_knobs:
            guesses.append(image_guess(image, fault))
        cures = list(self._tried(guesses, fault, near, apart))
        if all(cure.faults_left for cure in cures):
            nodes = list(dict.fromkeys(knob.node for knob in suspects))[:_MOST_PAIRED]
            pairs = (guess for node in nodes for guess in pair_guesses(node.knobs))
            cures += self._tried(pairs, fault, near, apart)
        cures = _best_first(cures)
        cures = [self._with_size_evidence(cure, rank) for rank, cure in enumerate(cures)]
        proposals = islice(fault.proposals() if fault.proposals else (), _MOST_PROPOSALS)
        cures += [Cure(p.plausibility, proposal=p) for p in proposals]
        return _best_first(cures)

    def across_twins(self, cure: Cure) -> Cure | None:
        """The same change in every layer like the one cured, if the model then holds together."""
        if len(cure.nodes) != 1 or any(knob.role not in WINDOW_ROLES for knob in cure.changes):
            return None
        values = {knob.name: value for knob, value in cure.changes.items()}
        knobs = (knob for twin in self.habits.twins(cure.nodes[0]) for knob in twin.knobs)
        changes = {**cure.changes, **{k: values[k.name] for k in knobs if k.name in values}}
        if len(changes) <= len(cure.changes):
            return None
        if not self.replay.run((knob, [value]) for knob, value in changes.items()).passing:
            return None
        if not cure.faults_left and self._size_count(changes) <= self._size_count(cure.changes):
            return None
        return Cure(cure.score - 0.5, changes, safe=self._is_safe(self._at_other_sizes(changes)))

    def _tried(
        self, guesses: Iterable[Guess], fault: Fault, near: Replay, apart: set[Dim]
    ) -> Iterator[Cure]:
        best = -inf
        for knobs, rows in guesses:
            trials = near.run(zip(knobs, zip(*rows, strict=True), strict=True))
            helpful = (r for i, r in enumerate(rows) if len(trials.broken(i)) < len(fault.checks))
            options = (dict(zip(knobs, row, strict=True)) for row in helpful)
            cures = [Cure(self._score(changes, apart), changes) for changes in options]
            # Replaying the whole model is what takes the time.
            cures = [c for c in cures if c.changes_input or c.score > best - _FAR_BEHIND]
            if not cures:
                continue
            trials = self.replay.run((k, [cure.changes[k] for cure in cures]) for k in knobs)
            left = (len(failing_nodes(trials.broken(trial))) for trial in range(len(cures)))
            cures = _best_first(replace(c, faults_left=n) for c, n in zip(cures, left, strict=True))
            best = max(best, cures[0].outlook)
            yield from cures[:2]

    def _score(self, changes: Changes, apart: set[Dim]) -> float:
        knob, value = next(iter(changes.items()))
        score = self.habits.gain(changes) + _ROLE_ODDS.get(knob.role, 0.0)
        if knob.role is not Role.FAN_IN:  # It is worked out, not chosen, so it can be far off.
            # Data can be padded or cropped a little, but not halved.
            price = 4.0 if knob in self.graph.image_knobs else 1.5
            score -= price * abs(log((value + 1) / (max(knob.value, 0) + 1)))
        if knob.role is Role.INPUT:
            batches = (tensor.dims[0] for tensor in self.graph.inputs.values() if tensor.dims)
            return score + _BATCH_SIZE * (knob in batches)
        return score + _BEFORE_THE_FORK * (knob not in apart) + _EXTRA_NUMBER * (len(changes) - 1)

    def _with_size_evidence(self, cure: Cure, rank: int) -> Cure:
        """The true cure holds at other input sizes too; a coincidence does not."""
        if not self.graph.image_knobs:
            return cure
        if cure.faults_left and not self._as_it_is.passing:
            return replace(cure, score=cure.score - 1)  # Another fault fails every size.
        untested = cure.changes_input or rank >= _MOST_SIZE_TESTS
        trials = self._as_it_is if untested else self._at_other_sizes(cure.changes)
        safe = self._is_safe(trials)
        evidence = log((trials.passing.bit_count() + 1) / (_SIZES_TESTED + 1)) + _SAFE * safe
        return replace(cure, score=cure.score + evidence, safe=safe)

    def _is_safe(self, trials: Trials) -> bool:
        before = self._as_it_is
        worked = before.passed()
        if not worked or before.passing & ~trials.passing or before.passing == trials.passing:
            return False
        dims = {dim for node in self.graph.nodes for t in node.outputs for dim in t.dims or ()}
        moved = (dim for dim in dims if before.columns.get(dim) is not trials.columns.get(dim))
        return all(before.value(dim, i) == trials.value(dim, i) for dim in moved for i in worked)

    def _size_count(self, changes: Changes) -> int:
        return self._at_other_sizes(changes).passing.bit_count()

    @cached_property
    def _as_it_is(self) -> Trials:
        return self._at_other_sizes({})

    def _at_other_sizes(self, changes: Changes) -> Trials:
        image = self.graph.image_knobs
        smallest = min((knob.value for knob in image), default=1)
        first = -min(_SIZES_TESTED // 2, smallest // 3)
        steps = range(first, first + _SIZES_TESTED)
        columns: list[tuple[Dim, Sequence[int]]] = [
            *((knob, [knob.value + step for step in steps]) for knob in image),
            *((knob, [value] * len(steps)) for knob, value in changes.items()),
        ]
        return self.replay.run(columns) if columns else Trials(0, {}, [])


def _best_first(cures: Iterable[Cure]) -> list[Cure]:
    return sorted(cures, key=lambda cure: -cure.outlook)
