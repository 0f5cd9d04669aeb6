"""Words a fault as a finding: what is wrong, what CNTK does with it, and whose fault it is."""

from enum import Enum, auto

from shapedoctor.core.findings import Cause, Detail, Finding, Location
from shapedoctor.core.language import tr, trn
from shapedoctor.data.ctf.causes import likely_causes
from shapedoctor.data.ctf.diagnosis import Diagnosis
from shapedoctor.data.ctf.faults import Fault
from shapedoctor.data.ctf.headlines import headline
from shapedoctor.data.ctf.scanner import Census, Kind


class Effect(Enum):
    """What CNTK does. tests/data/ctf/test_differential.py holds these to the real reader."""

    STOPS = auto()
    BAILS_OUT = auto()
    STOPS_OR_SHIFTS = auto()
    PADS = auto()
    MISREADS = auto()
    READS = auto()


RULES = {
    Kind.TOO_LONG: ("ctf/too-long", Effect.STOPS),
    Kind.TOO_SHORT: ("ctf/too-short", Effect.PADS),
    Kind.CUT_LONG: ("ctf/too-long", Effect.MISREADS),
    Kind.CUT_SHORT: ("ctf/cut-off", Effect.MISREADS),
    Kind.CUT: ("ctf/cut-off", Effect.STOPS),
    Kind.NO_NEWLINE: ("ctf/final-newline", Effect.READS),
    Kind.WRONG_FORM: ("ctf/dense-or-sparse", Effect.STOPS),
    Kind.INDEX_RANGE: ("ctf/index-range", Effect.STOPS),
    Kind.INDEX_TWICE: ("ctf/index-twice", Effect.MISREADS),
    Kind.BAD_VALUE: ("ctf/value", Effect.STOPS),
    Kind.FOREIGN: ("ctf/value", Effect.MISREADS),
    Kind.OVERFLOWS: ("ctf/overflow", Effect.MISREADS),
    Kind.GLUED: ("ctf/glued", Effect.MISREADS),
    Kind.SIXTEEN_BIT: ("ctf/bit-depth", Effect.READS),
    Kind.JUNK: ("ctf/stray-text", Effect.STOPS),
    Kind.NO_NAME: ("ctf/stray-pipe", Effect.STOPS),
    Kind.FIELD_TWICE: ("ctf/field-twice", Effect.STOPS_OR_SHIFTS),
    Kind.BLANK: ("ctf/empty-row", Effect.STOPS),
    Kind.COMMENT_ONLY: ("ctf/empty-row", Effect.STOPS),
    Kind.UNDECLARED_ONLY: ("ctf/empty-row", Effect.STOPS),
    Kind.SKIPPED: ("ctf/empty-row", Effect.READS),
    Kind.MISSING: ("ctf/missing-stream", Effect.BAILS_OUT),
    Kind.DROPPED: ("ctf/missing-stream", Effect.MISREADS),
    Kind.MISSPELT: ("ctf/out-of-step", Effect.STOPS_OR_SHIFTS),
    Kind.HOLE: ("ctf/out-of-step", Effect.MISREADS),
    Kind.ENDS_EARLY: ("ctf/out-of-step", Effect.MISREADS),
    Kind.UNFILLED: ("ctf/out-of-step", Effect.STOPS),
    Kind.NOT_A_FRAME: ("ctf/frame-mode", Effect.BAILS_OUT),
    Kind.ID_RETURNS: ("ctf/sequence-id", Effect.MISREADS),
    Kind.ID_IGNORED: ("ctf/sequence-id", Effect.MISREADS),
    Kind.ID_TOO_BIG: ("ctf/sequence-id", Effect.BAILS_OUT),
}
_WIDTHS = (Kind.TOO_LONG, Kind.TOO_SHORT, Kind.CUT_LONG, Kind.CUT_SHORT)
_EITHER_AT_FAULT = (Kind.TOO_LONG, Kind.TOO_SHORT, Kind.WRONG_FORM, Kind.INDEX_RANGE, Kind.MISSING)
_MOST_WIDTHS = 12


def finding(fault: Fault, diagnosis: Diagnosis) -> Finding:
    census, (code, effect) = diagnosis.census, RULES[fault.kind]
    at = Location(str(census.path), fault.lines[0])
    stream = census.declaration.streams[fault.stream] if fault.stream >= 0 else None
    is_blamed = fault in diagnosis.blamed
    likely = likely_causes(fault, census, is_blamed)
    causes = [Cause(message, at) for message in likely]
    said = [_effect(effect, fault, census)] if fault.is_error else []
    if is_blamed:
        verdict = "; ".join([_declaration_verdict(fault, census), *likely[:1]])
        causes[:1] = [Cause(verdict, stream.at if stream and stream.at.file else at)]
    elif fault.kind in _EITHER_AT_FAULT:
        said.append(_file_verdict(fault, census))
    rows = _width_rows(fault) if fault.kind in _WIDTHS and len(fault.numbers) > 1 else ()
    return Finding(
        code=code,
        message=headline(fault, census),
        at=at,
        severity="error" if fault.is_error else "warning",
        shapes=((stream.dim,), (fault.number,)) if stream and fault.kind in _WIDTHS else (),
        cause=tuple(causes),
        details=(Detail("\n".join(said), rows),) if said else (),
        count=fault.count,
        samples=tuple(fault.lines),
    )


def _effect(effect: Effect, fault: Fault, census: Census) -> str:
    has_mb = any(stream.mb for stream in census.declaration.streams)
    if effect is Effect.STOPS_OR_SHIFTS and not census.totals.long_sequences and not has_mb:
        effect = Effect.STOPS
    if fault.kind is Kind.JUNK and fault.lines[0] == census.totals.first_row:
        return tr("CNTK stops at this.")
    if fault.kind is Kind.DROPPED:
        return tr("CNTK leaves such a sequence out of training, and says nothing.")
    return {
        Effect.STOPS: tr('CNTK stops with "Reached the maximum number of allowed errors".'),
        Effect.BAILS_OUT: tr("CNTK stops at this."),
        Effect.STOPS_OR_SHIFTS: tr("CNTK stops at this, or silently pairs the wrong samples."),
        Effect.PADS: tr("CNTK does not stop: it silently pads the sample with zeros."),
        Effect.MISREADS: tr("CNTK does not stop: it silently trains on wrong data."),
    }[effect]


def _declaration_verdict(fault: Fault, census: Census) -> str:
    if fault.kind is Kind.NOT_A_FRAME:
        return tr("the declaration is wrong: this file holds sequences, so turn frame mode off")
    if fault.kind is Kind.UNDECLARED_ONLY and fault.count == census.totals.rows:
        return tr("the declaration is wrong: it names none of the file's fields")
    if fault.kind is Kind.UNDECLARED_ONLY:
        return tr("the declaration is wrong: it leaves out the field that fills these rows")
    field = census.fields[fault.stream]
    if not field.samples:
        return tr("the declaration is wrong: no line of the file has |{name}", name=field.name)
    if fault.count == field.samples:
        return tr("the declaration is wrong: every line disagrees with it")
    return tr("the declaration is wrong: many lines disagree with it")


def _file_verdict(fault: Fault, census: Census) -> str:
    if fault.kind is Kind.MISSING:
        total = census.totals.sequences
        return trn(
            "The file is at fault, in {count} sequence of {total}.",
            "The file is at fault, in {count} sequences of {total}.",
            fault.count,
            total=f"{total:,}",
        )
    return trn(
        "The file is at fault, in {count} line of {total}.",
        "The file is at fault, in {count} lines of {total}.",
        fault.count,
        total=f"{census.totals.rows:,}",
    )


def _width_rows(fault: Fault) -> tuple[tuple[str, ...], ...]:
    commonest = fault.numbers.most_common(_MOST_WIDTHS)
    return (
        (tr("values"), tr("lines"), tr("first")),
        *((str(width), f"{count:,}", str(fault.first_with[width])) for width, count in commonest),
        *([("…",)] if len(fault.numbers) > _MOST_WIDTHS else []),
    )
