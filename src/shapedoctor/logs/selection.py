"""One finding per failure, however many ranks, retries and wrappers repeated its message."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace

from shapedoctor.logs import unlisted
from shapedoctor.logs.reasons.losses import broadcast_shape
from shapedoctor.logs.recognise import Crash, in_context

MOST_FAILURES = 20
_MOST_IN_GROUP = 200
_ONE_MESSAGE = 4
"""Lines over which a framework may word one failure twice."""


@dataclass
class Selection:
    groups: list[list[Crash]] = field(default_factory=list)
    hints: list[Crash] = field(default_factory=list)
    left_out: bool = False

    @property
    def ctf(self) -> list[Crash]:
        return next((group for group in self.groups if group[0].code.startswith("ctf")), [])


def select(crashes: Iterable[Crash], batch_size: int | None) -> Selection:
    groups: dict[Hashable, list[Crash]] = {}
    hints: dict[str, Crash] = {}
    left_out = False
    previous = None
    for crash in crashes:
        key = _identity(crash)
        if crash.code.startswith("hint/"):
            hints.setdefault(crash.code, crash)
        elif key in groups:
            if key in ("ctf", "checkpoint") and len(groups[key]) < _MOST_IN_GROUP:
                groups[key].append(crash)
        elif previous and _restates(crash, previous):
            groups[key] = []
        else:
            previous = _settled(in_context(crash, batch_size))
            if sum(map(bool, groups.values())) == MOST_FAILURES:  # The last one ended the run.
                left_out = True
                groups[next(key for key in reversed(groups) if groups[key])] = []
            groups[key] = [previous]
    kept = [group for group in groups.values() if group]
    listed = [group for group in kept if group[0].code != unlisted.CODE]
    return Selection(listed or kept, list(hints.values()), left_out)


def _identity(crash: Crash) -> Hashable:
    if crash.code.startswith("ctf"):
        return "ctf"
    if crash.code == "checkpoint" and crash.layer:
        return "checkpoint"
    return crash.code, *crash.shapes.values(), *crash.numbers.values()


def _settled(crash: Crash) -> Crash:
    """PyTorch warns of broadcasting even where the shapes cannot broadcast, and then raises."""
    if crash.code == "broadcast/loss" and not broadcast_shape(*crash.shapes.values()):
        return replace(crash, code="loss")
    return crash


def _restates(crash: Crash, previous: Crash) -> bool:
    distance = crash.sighting.line - previous.sighting.line
    if previous.code == "loss" and crash.code == "broadcast":
        sizes = {size for shape in previous.shapes.values() for size in shape}
        return distance < 200 and {crash.numbers.get("left"), crash.numbers.get("right")} <= sizes
    wrapped = previous.code == crash.code or previous.quote.count("Error when computing loss")
    raised_anew = "Error:" in crash.quote or "Check failed" in crash.quote
    return bool(wrapped) and distance <= _ONE_MESSAGE and not raised_anew
