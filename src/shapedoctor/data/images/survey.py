"""One pass over a set of images."""

from dataclasses import dataclass, replace
from pathlib import Path

from shapedoctor.core.exhibits import Thumbnail
from shapedoctor.core.options import Options
from shapedoctor.core.report import Report
from shapedoctor.data.census import Census
from shapedoctor.data.findings import report_of
from shapedoctor.data.images.findings import image_findings
from shapedoctor.data.images.listing import list_images
from shapedoctor.data.images.source import ImageSource
from shapedoctor.data.scan import scan


@dataclass(frozen=True)
class Survey:
    source: ImageSource
    census: Census
    report: Report


def survey(path: Path, options: Options, root: Path | None = None) -> Survey:
    source = ImageSource(list_images(path, root))
    census = scan(source, options)
    findings = image_findings(census, source, options)

    def pictures() -> tuple[Thumbnail, ...]:
        from shapedoctor.data.images.thumbnails import thumbnails

        return thumbnails(source.listing.paths, findings)

    report = report_of(census, source, findings)
    report.data = [replace(exhibit, thumbnails=pictures) for exhibit in report.data]
    return Survey(source, census, report)
