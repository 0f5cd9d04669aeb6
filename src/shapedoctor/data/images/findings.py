"""What is wrong with a set of images, from its census."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from shapedoctor.core.findings import Cause, Detail, Finding, Severity, Shape
from shapedoctor.core.language import tr, trn
from shapedoctor.core.options import Options
from shapedoctor.core.wording import few, shape_text
from shapedoctor.data.census import Census, Positions
from shapedoctor.data.findings import Group, about, fault_groups
from shapedoctor.data.images.form import Declared, declared
from shapedoctor.data.images.formats import CHANNELS, Header, mode_text, named_format
from shapedoctor.data.images.source import SIDEWAYS, ImageSource, Look, looks
from shapedoctor.data.oddities import MOST_SHAPES

Key = TypeVar("Key")
_MASK_FOLDER = re.compile(
    r"(?i)(^|[\\/])(masks?|labels?|annotations?|segmentation\w*|gt|gtFine|trimaps?|depth)[\\/]"
)
_SEVERITIES = ("error", "warning", "note")


def image_findings(census: Census, source: ImageSource, options: Options) -> list[Finding]:
    seen = looks(census)
    groups = [_explained(group, source, options) for group in fault_groups(census)]
    if seen:
        wanted = declared(options.expect, len(seen[0].header.size)) if options.expect else None
        groups += _odd_modes(without_masks(seen, source), wanted, census.seen)
        groups += _odd_sizes(seen, wanted, census)
    groups.sort(
        key=lambda group: (_SEVERITIES.index(group.finding.severity), group.positions.first)
    )
    return [_located(group, source) for group in groups]


def sideways(census: Census) -> Positions:
    return Positions.union(at for fault, at in census.faults.items() if fault.code == SIDEWAYS)


def without_masks(seen: list[Look], source: ImageSource) -> list[Look]:
    """Masks that lie in a folder of their own beside their images differ from them on purpose."""
    start = 0 if source.listing.lines or source.name == os.curdir else len(source.name)
    masks = {
        mode
        for mode, alike in _grouped(seen, _mode).items()
        if CHANNELS[mode[0]] == 1
        and all(_MASK_FOLDER.search(source.sample(at)[start:]) for at in _positions(alike))
    }
    return [look for look in seen if _mode(look.header) not in masks] or seen


def _odd_modes(seen: list[Look], wanted: Declared | None, total: int) -> Iterator[Group]:
    modes = _grouped(seen, _mode)
    channels = wanted and wanted.channels
    usual = next((mode for mode in modes if channels in (None, CHANNELS[mode[0]])), None)
    channels = channels or CHANNELS[next(iter(modes))[0]]
    for mode, alike in modes.items():
        if mode == usual:
            continue
        positions, example = _positions(alike), alike[0].header
        if CHANNELS[mode[0]] != channels:
            code = "collate/channels" if usual else "input/expected"
        else:
            code = "collate/dtype" if usual and mode[0] == usual[0] else "collate/image-mode"
        message = trn(
            "{count} image of {total} is {found} instead of {usual}",
            "{count} images of {total} are {found} instead of {usual}",
            len(positions),
            total=f"{total:,}",
            found=mode_text(*mode),
            usual=mode_text(*usual) if usual else tr("{number}-channel", number=channels),
        )
        right = example.size if channels == 1 else (*example.size, channels)
        cure = Detail(tr("They fail their batch, or are misread, unless the loader converts them."))
        finding = Finding(code, message, shapes=(right, example.shape), details=(cure,))
        yield Group(finding, positions)


def _odd_sizes(seen: list[Look], wanted: Declared | None, census: Census) -> Iterator[Group]:
    sizes = _grouped(seen, lambda header: header.size)
    usual = wanted.size if wanted else next(iter(sizes))
    odd = {size: _positions(alike) for size, alike in sizes.items() if size != usual}
    # Those that have the right size once upright are already named for their rotation.
    if usual[::-1] in odd:
        turned = sideways(census)
        odd[usual[::-1]] = Positions.of(at for at in odd[usual[::-1]] if at not in turned)
    odd = {size: positions for size, positions in odd.items() if positions}
    if not odd:
        return
    positions, total = Positions.union(odd.values()), census.seen
    shapes: tuple[Shape, ...] = (usual, *odd)[:MOST_SHAPES]
    message = trn(
        "{count} image of {total} is {found} instead of {usual}",
        "{count} images of {total} are {found} instead of {usual}",
        len(positions),
        total=f"{total:,}",
        found=few([shape_text(size) for size in shapes[1:]]),
        usual=shape_text(usual),
    )
    severity: Severity = "error" if wanted else "warning"
    if wanted:
        code = "collate/shape" if usual in sizes else "input/expected"
        advice = tr("The height and width come from the declared shape.")
    else:
        code = "collate/image-size"
        advice = tr("That is fine if the loader resizes them. If it does not, give --expect.")
        if len(positions) * 2 > total:
            severity = "note"
            message = tr("the images have {number:,} different sizes", number=len(sizes))
    yield Group(
        Finding(code, message, severity=severity, shapes=shapes, details=(Detail(advice),)),
        positions,
    )


def _explained(group: Group, source: ImageSource, options: Options) -> Group:
    finding = group.finding
    if finding.code == SIDEWAYS and options.expect:
        finding = replace(finding, severity="error")
    if finding.code == "sample/missing" and (
        why := _why_missing(source.sample(group.positions.first))
    ):
        finding = replace(finding, cause=(Cause(why),))
    return replace(group, finding=finding)


def _why_missing(name: str) -> str | None:
    path = Path(name)
    if os.path.lexists(path):
        return tr("{path} is a link to nothing.", path=path)
    if "\\" in name and os.sep != "\\":
        return tr("The path has backslashes, which separate folders only on Windows.")
    if not os.access(path.parent, os.R_OK) or not path.parent.is_dir():
        return tr("There is no folder {folder}.", folder=path.parent)
    for other in sorted(path.parent.iterdir()):
        if other.stem.lower() == path.stem.lower() and named_format(other.name):
            return tr(
                "{name} is listed, but the file is {other}.", name=path.name, other=other.name
            )
    return None


def _located(group: Group, source: ImageSource) -> Finding:
    finding = about(group.finding, group.positions, source)
    if lines := source.listing.lines:
        at = replace(finding.at, file=source.name, line=lines[group.positions.first])
        return replace(finding, at=at)
    return finding


def _grouped(seen: Sequence[Look], key: Callable[[Header], Key]) -> dict[Key, list[Look]]:
    """Commonest first."""
    groups: dict[Key, list[Look]] = defaultdict(list)
    for look in seen:
        groups[key(look.header)].append(look)
    return dict(sorted(groups.items(), key=lambda pair: -_total(pair[1])))


def _mode(header: Header) -> tuple[str, str]:
    return header.mode, header.dtype


def _positions(alike: Sequence[Look]) -> Positions:
    return Positions.union(look.positions for look in alike)


def _total(alike: Sequence[Look]) -> int:
    return sum(len(look.positions) for look in alike)
