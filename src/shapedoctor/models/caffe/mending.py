"""Puts syntax errors in front of the report on the mended text, with repairs that cover both."""

from collections.abc import Sequence
from dataclasses import replace

from shapedoctor.core.findings import Edit, Finding, Fix, Location
from shapedoctor.core.language import tr, trn
from shapedoctor.core.report import Report
from shapedoctor.core.source import chained
from shapedoctor.models.caffe.syntax import Reading, Slip


def with_slips(report: Report, readings: Sequence[Reading]) -> Report:
    marked = [reading.source.file for reading in readings if reading.source.bom]
    slips = [*map(_byte_order_mark, marked), *(s for reading in readings for s in reading.slips)]
    if not slips:
        return report
    mends = [edit for reading in readings for edit in reading.mends]
    unmarking = tuple(edit for slip in slips[: len(marked)] for edit in slip.edits)
    unread = [reading.source.file for reading in readings if reading.root is None]
    report.unchecked += [tr("the layers of {file}, until it can be read", file=f) for f in unread]
    # A field that Caffe refuses may be a fork's, or one more slip, so it rules out any proof.
    doubtful = bool(unread) or any(reading.foreign for reading in readings)
    title = trn("mend the syntax error", "mend the {count} syntax errors", len(slips))

    def on_the_file(fix: Fix) -> Fix:
        edits = chained(mends, fix.edits)
        return replace(
            fix,
            title=tr("{first}, then {second}", first=title, second=fix.title),
            edits=() if edits is None else unmarking + edits,
            verified=fix.verified and edits is not None and bool(fix.edits) and not doubtful,
        )

    later = [replace(f, fixes=tuple(map(on_the_file, f.fixes))) for f in report.findings]
    # The mends alone are verified only if nothing else is wrong. Else a fuller repair leads.
    fuller = [fix for finding in later for fix in finding.fixes if fix.verified][:1]
    alone = Fix(title, not (report.errors or doubtful), (*unmarking, *mends))
    fixes = tuple(fuller or [alone] if alone.edits else ())
    alike: dict[tuple[str | None, str], list[Slip]] = {}
    for slip in slips:
        alike.setdefault((slip.at.file, slip.message), []).append(slip)
    report.findings = [*(_finding(group, fixes) for group in alike.values()), *later]
    return report


def _byte_order_mark(file: str) -> Slip:
    message = tr("Caffe cannot read a file that starts with a byte order mark; save it without one")
    at = Location(file, 1, column=1)
    return Slip("syntax/bom", message, at, (Edit(file, 1, "\ufeff", ""),))


def _finding(alike: list[Slip], fixes: tuple[Fix, ...]) -> Finding:
    slip = alike[0]
    return Finding(
        slip.code,
        slip.message,
        slip.at,
        cause=(slip.origin,) if slip.origin else (),
        count=len(alike),
        samples=tuple(other.at.line or 1 for other in alike) if len(alike) > 1 else (),
        fixes=fixes,
    )
