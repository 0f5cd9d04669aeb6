"""Reads a file past its syntax errors, mending each one whose intent is clear."""

from typing import NamedTuple

from shapedoctor.core.findings import Cause, Edit, Location
from shapedoctor.core.source import SourceText, chained
from shapedoctor.models.caffe.prototxt import Block, Field, Parsed, is_blank, parse

_MOST_SLIPS = 500
_MOST_REREAD = 16 << 20
"""Characters. The text is read again after each mend, so a large file gets fewer mends."""


class Slip(NamedTuple):
    code: str
    message: str
    at: Location
    """Where Caffe stops reading."""
    edits: tuple[Edit, ...] = ()
    origin: Cause | None = None
    """Where the mistake was made, if that is elsewhere."""


class Reading(NamedTuple):
    source: SourceText
    """The text with the mends made. Its lines are numbered as the file's are."""
    root: Block | None
    """None if some slip could not be mended."""
    foreign: dict[int, Field]
    """Fields that may be a fork's, by the offset of their layer, or their own outside any layer."""
    slips: tuple[Slip, ...] = ()
    mends: tuple[Edit, ...] = ()
    """Edits of the file as it stands."""


def read(source: SourceText, kind: str, most_slips: int = _MOST_SLIPS) -> Reading:
    slips: list[Slip] = []
    mends: tuple[Edit, ...] = ()
    for _ in range(min(most_slips, 1 + _MOST_REREAD // (len(source.text) + 1))):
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
    mixed = "layer" in parsed.root and "layers" in parsed.root
    if not (parsed.strangers or parsed.stop or mixed or parsed.root.kind == "Solver"):
        return None, {}
    from shapedoctor.models.caffe import slips

    foreign: dict[int, Field] = {}
    for stranger in parsed.strangers:
        if not is_blank(stranger.field) and (slip := slips.explain_stranger(source, stranger)):
            return slip, {}
        foreign.setdefault((stranger.layer or stranger.field).start, stranger.field)
    if parsed.stop:
        return slips.explain_stop(source, parsed.stop), {}
    explain = slips.mixed_formats if mixed else slips.misspelt_choice
    return explain(source, parsed.root), foreign
