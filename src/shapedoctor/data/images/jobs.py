"""`check` and `fix` for an image folder, a list file or one image."""

from pathlib import Path

from shapedoctor.core.options import Options
from shapedoctor.core.report import Report
from shapedoctor.data.images.survey import survey


def check(path: Path, options: Options) -> Report:
    return survey(path, options).report


def fix(path: Path, output: Path | None, options: Options) -> Report:
    from shapedoctor.data.images.repair import repair  # A check needs no NumPy.

    return repair(path, output, options)
