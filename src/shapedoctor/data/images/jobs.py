"""`check` and `fix` for an image folder, a list file or one image."""

from pathlib import Path

from shapedoctor.core.findings import Detail
from shapedoctor.core.language import tr
from shapedoctor.core.options import Options
from shapedoctor.core.report import Report
from shapedoctor.data.images.repair import fix_command, repair
from shapedoctor.data.images.survey import survey


def check(path: Path, options: Options) -> Report:
    found = survey(path, options)
    if found.report.errors and len(found.source) > 1 and not found.source.listing.masks:
        offer = tr("To write a copy in one mode and size, without the files that cannot be read:")
        found.report.details.append(Detail(offer, code=fix_command(path, options)))
    return found.report


def fix(path: Path, output: Path | None, options: Options) -> Report:
    return repair(path, output, options)
