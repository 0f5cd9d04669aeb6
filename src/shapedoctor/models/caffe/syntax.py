"""Reads a file past its syntax errors, mending each one whose intent is clear."""

from dataclasses import dataclass
from functools import lru_cache

from shapedoctor.core.findings import Edit
from shapedoctor.core.source import SourceText, chained
from shapedoctor.models.caffe.prototxt import Block, Field, Parsed, parse
from shapedoctor.models.caffe.slips import Slip, explain_stop, explain_stranger, mixed_formats

_MOST_SLIPS = 20


@dataclass(frozen=True)
class Reading:
    source: SourceText
    """The text with the mends made. Its lines are numbered as the file's are."""
    root: Block | None
    """None if some slip could not be mended."""
    foreign: dict[int, Field]
    """Fields that may be a fork's, by the offset of their layer, or their own outside any layer."""
    slips: tuple[Slip, ...] = ()
    mends: tuple[Edit, ...] = ()
    """Edits of the file as it stands."""


@lru_cache(maxsize=2)  # Each state of an edited net reads the same text.
def read(source: SourceText, kind: str, most_slips: int = _MOST_SLIPS) -> Reading:
    slips: list[Slip] = []
    mends: tuple[Edit, ...] = ()
    while len(slips) < most_slips:
        parsed = parse(source, kind)
        slip, foreign = _first_slip(source, parsed)
        if slip is None:
            return Reading(source, parsed.root, foreign, tuple(slips), mends)
        slips.append(slip)
        together = chained(mends, slip.edits)
        if not slip.edits or together is None:
            break
        source, mends = source.edited(slip.edits), together
    return Reading(source, None, {}, tuple(slips), mends)


def _first_slip(source: SourceText, parsed: Parsed) -> tuple[Slip | None, dict[int, Field]]:
    foreign: dict[int, Field] = {}
    for stranger in parsed.strangers:
        if slip := explain_stranger(source, stranger):
            return slip, {}
        foreign.setdefault((stranger.layer or stranger.field).start, stranger.field)
    if parsed.stop:
        return explain_stop(source, parsed.stop), {}
    return mixed_formats(source, parsed.root), foreign
