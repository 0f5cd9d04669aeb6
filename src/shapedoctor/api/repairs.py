"""`fix`: chooses a verified repair, and applies it only on request."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import unified_diff
from pathlib import Path

from shapedoctor.api.config import Config
from shapedoctor.api.dispatch import check_targets, checker, load_model, without_ignored
from shapedoctor.api.report import Report
from shapedoctor.core import report as core
from shapedoctor.core.errors import CannotCheck
from shapedoctor.core.files import write_atomically
from shapedoctor.core.findings import Finding, Fix
from shapedoctor.core.language import tr
from shapedoctor.core.source import SourceText
from shapedoctor.core.targets import MODELS, Kind, Target

_COPIED_DATA = (Kind.CTF, Kind.IMAGES)


def fix_targets(
    targets: Sequence[Target], config: Config, write: bool, pick: int | None, output: Path | None
) -> Report:
    if write and output:
        raise CannotCheck(tr("give --write or --output, not both"))
    models = [target for target in targets if target.kind in MODELS]
    if len(models or targets) > 1:
        if output or pick:
            raise CannotCheck(tr("--output and --pick take one model or one data target"))
        rest = [target for target in targets if target not in models and not target.found]
        groups = [[t, *rest] for t in models] + [[t] for t in targets if t not in models + rest]
        groups = groups if models else [[target] for target in targets]
        return _combined([fix_targets(group, config, write, None, None) for group in groups])
    if models:
        return _fix_model(models[0], targets, config, write, pick, output)
    return _fix_data(targets[0], config, write, output)


def _combined(reports: Sequence[Report]) -> Report:
    diff = [line for report in reports for line in report.diff]
    status = max(report.exit_code for report in reports)
    return Report(**vars(core.merged(reports)), status=status, diff=diff)


def _fix_data(target: Target, config: Config, write: bool, output: Path | None) -> Report:
    if write and not target.found:
        raise CannotCheck(tr("data is repaired only into a copy: give --output PATH, not --write"))
    options = config.options(target)
    if target.kind in _COPIED_DATA and not write:
        report = without_ignored(checker(target.kind).fix(target.path, output, options), options)
    elif output:
        raise CannotCheck(tr("only CTF files and images can be repaired into a copy"))
    else:
        report = check_targets([target], config)
    cured = all(any(fix.verified for fix in error.fixes) for error in report.errors)
    return Report(**vars(report), status=0 if cured else 1)


def _fix_model(
    model: Target,
    targets: Sequence[Target],
    config: Config,
    write: bool,
    pick: int | None,
    output: Path | None,
) -> Report:
    report = Report(**vars(check_targets(targets, config)))
    fix = _chosen(report.errors, pick)
    report.status = int(any(not any(f.verified for f in error.fixes) for error in report.errors))
    if fix is None:
        return report
    report.findings = [
        replace(finding, fixes=(fix,)) if fix in finding.fixes else finding
        for finding in report.findings
    ]
    if not fix.edits and (write or output):
        raise CannotCheck(tr("this repair edits no file: {title}", title=fix.title))
    if all(edit.line for edit in fix.edits):
        sources = [SourceText.read(file) for file in dict.fromkeys(e.file for e in fix.edits)]
        repaired = {source.file: source.edited(fix.edits).to_bytes() for source in sources}
        report.diff = [line for source in sources for line in _diff(source, fix)]
    else:  # A binary model has no lines: it writes itself.
        rewritten = load_model(model, config.options(model)).rewritten  # type: ignore[attr-defined]
        repaired = {model.name: rewritten(fix.edits)}
    if output and len(repaired) > 1:
        raise CannotCheck(tr("this repair edits several files, so it needs --write"))
    if write or output:
        for file, content in repaired.items():
            write_atomically(output or Path(file), content)
            report.written.append(str(output or file))
    return report


def _chosen(errors: Sequence[Finding], pick: int | None) -> Fix | None:
    """A verified repair cures the whole model, so the first error that has one decides."""
    fixes = next((e.fixes for e in errors if any(fix.verified for fix in e.fixes)), ())
    if not fixes:
        return None
    if pick is None:
        return max(fixes, key=lambda fix: (fix.verified, bool(fix.edits)))
    if not 1 <= pick <= len(fixes):
        raise CannotCheck(tr("--pick must be from 1 to {last}", last=len(fixes)))
    if not fixes[pick - 1].verified:
        raise CannotCheck(tr("fix {number} is not verified, so it is not applied", number=pick))
    return fixes[pick - 1]


def _diff(source: SourceText, fix: Fix) -> Iterator[str]:
    before, after = (
        re.findall(r"[^\n]*\n|[^\n]+", s.text) for s in (source, source.edited(fix.edits))
    )
    for line in unified_diff(before, after, source.file, source.file):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
