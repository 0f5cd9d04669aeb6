"""`check` and `fix` for an image folder, a list file or one image."""

from pathlib import Path

from shapedoctor.core.findings import Detail
from shapedoctor.core.language import tr
from shapedoctor.core.options import Options
from shapedoctor.core.report import Report
from shapedoctor.data.images.repair import fix, fix_command, has_masks
from shapedoctor.data.images.survey import survey

__all__ = ["check", "fix"]


def check(path: Path, options: Options) -> Report:
    found = survey(path, options)
    can_copy = found.census.signatures and len(found.source) > 1
    if found.report.errors and can_copy and not has_masks(found):
        offer = tr("To write a copy in one mode and size, without the files that cannot be read:")
        found.report.details.append(Detail(offer, code=fix_command(path, options)))
    return found.report
