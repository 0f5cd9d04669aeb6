"""Writes a CTF file from labelled images."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shapedoctor.core.errors import CannotCheck
from shapedoctor.core.files import atomic_path
from shapedoctor.core.findings import Detail, Finding, Location
from shapedoctor.core.language import tr, trn
from shapedoctor.core.options import Options
from shapedoctor.core.progress import progress
from shapedoctor.core.report import Report
from shapedoctor.core.wording import few, shape_text
from shapedoctor.data.ctf.diagnosis import diagnose
from shapedoctor.data.ctf.streams import Declaration, Stream, stream_defs
from shapedoctor.data.images.form import Form, choose_form
from shapedoctor.data.images.formats import BrokenImage, Header, mode_text
from shapedoctor.data.images.listing import Listing, list_images
from shapedoctor.data.images.pixels import Pixels, load_image
from shapedoctor.data.images.reading import read_header

_MOST_CLASSES = 1_000_000
_MOST_VALUES = 100_000_000
_MOST_KINDS = 12


@dataclass
class _Source:
    """The images that can be read so far, and the others by what is wrong with them."""

    headers: dict[str, Header]
    broken: defaultdict[str, list[str]]


def convert_images(images: Path, output: Path, options: Options) -> Report:
    listing = list_images(images)
    label_map = output.with_name(f"{output.stem}.labels.txt")
    _refuse_to_overwrite(listing, output, label_map)
    classes = _classes(listing)
    source = _survey(listing)
    form = choose_form(Counter(source.headers.values()), options)
    shape = form.channels, form.height, form.width
    if (size := form.channels * form.height * form.width) > _MOST_VALUES:
        raise CannotCheck(
            tr("{shape} is too big for one row; give --size", shape=shape_text(shape))
        )
    streams = Stream("features", size), Stream("labels", len(classes), options.sparse_labels)
    with atomic_path(output) as draft, atomic_path(label_map) as draft_map:
        with draft.open("wb") as file:
            file.writelines(_rows(listing, source, form, _label_writer(classes, streams[1])))
        written = diagnose(draft, Declaration(streams))
        if written.census.interrupted:
            raise KeyboardInterrupt
        if not written.passes:
            raise CannotCheck(tr("none of the images can be read"))
        draft_map.write_bytes("".join(f"{c}\n" for c in classes).encode(errors="surrogateescape"))
    layout = tr(
        "Each row holds {shape} values, channels first and unscaled, and a label. Line N of {path} "
        "names class N-1: {classes}.",
        shape=shape_text(shape),
        path=label_map,
        classes=few(classes, 5),
    )
    deep = tr("Values run up to 65,535, because one 16-bit image makes the whole file 16-bit.")
    rows = written.census.totals.rows
    return Report(
        findings=[_left_out(reason, paths) for reason, paths in source.broken.items()],
        checked=[trn("{count} row of {path}", "{count} rows of {path}", rows, path=output)],
        details=[
            Detail(form.rule, _converted(source, form)),
            Detail("\n".join([layout, *[deep] * (form.dtype == "uint16")])),
            Detail(tr("Read it with:"), code=stream_defs(streams)),
        ],
        written=[str(output), str(label_map)],
    )


def _refuse_to_overwrite(listing: Listing, *outputs: Path) -> None:
    for output in filter(Path.exists, outputs):
        inputs = filter(Path.exists, [listing.origin, *map(Path, listing.paths)])
        if output.is_dir() or any(map(output.samefile, inputs)):
            raise CannotCheck(tr("cannot write {path}: it is a folder or an input", path=output))


def _classes(listing: Listing) -> list[str]:
    """Each class's name, by index. A list file's numbers are indices already."""
    for path, label in zip(listing.paths, listing.labels, strict=True):
        if label is None:
            raise CannotCheck(
                tr("{path} has no label: put it in a class folder, or list it with one", path=path)
            )
    names = {label or "" for label in listing.labels}
    if not all(re.fullmatch(r"[0-9]{1,9}", name) for name in names):
        return sorted(names)
    if not listing.lines:
        return sorted(names, key=lambda name: (int(name), name))
    if (highest := max(map(int, names))) >= _MOST_CLASSES:
        raise CannotCheck(tr("the label {label} is too big for a class index", label=highest))
    return [str(index) for index in range(highest + 1)]


def _label_writer(classes: Sequence[str], stream: Stream) -> Callable[[str], bytes]:
    indices = {name: index for index, name in enumerate(classes)}

    def write(label: str) -> bytes:
        index = indices[label] if label in indices else int(label)  # A list may write 007.
        if stream.sparse:
            return b"%d:1" % index
        return b"0 " * index + b"1" + b" 0" * (stream.dim - index - 1)

    return write


def _survey(listing: Listing) -> _Source:
    source = _Source({}, defaultdict(list))
    with progress(listing.origin.name, len(listing.paths), "image") as advance:
        for path in dict.fromkeys(listing.paths):
            try:
                source.headers[path] = read_header(path)
            except BrokenImage as error:
                source.broken[str(error)].append(path)
            advance(1)
    return source


def _rows(
    listing: Listing, source: _Source, form: Form, label_text: Callable[[str], bytes]
) -> Iterator[bytes]:
    spell = _speller(form)
    with progress(listing.origin.name, len(listing.paths), "image") as advance:
        for path, label in zip(listing.paths, listing.labels, strict=True):
            advance(1)
            if path not in source.headers:
                continue
            try:
                values = spell(load_image(path, form).transpose(2, 0, 1).ravel())
            except BrokenImage as error:
                source.broken[str(error)].append(path)
                del source.headers[path]
                continue
            yield b"|labels %b |features%b\n" % (label_text(label or ""), values)


def _speller(form: Form) -> Callable[[Pixels], bytes]:
    if form.dtype == "float32":
        return _spell_floats
    # Looking every pixel up in a NUL-padded table is many times faster than formatting it.
    table = np.array([b" %d" % value for value in range(np.iinfo(form.dtype).max + 1)])
    return lambda pixels: table[pixels].tobytes().replace(b"\0", b"")


def _spell_floats(pixels: Pixels) -> bytes:
    if not np.isfinite(pixels).all():
        raise BrokenImage("non-finite")
    return b" %.9g" * len(pixels) % tuple(pixels.tolist())


def _left_out(reason: str, paths: list[str]) -> Finding:
    message = trn(
        "{count} image was left out: {reason}",
        "{count} images were left out: {reason}",
        len(paths),
        reason=reason,
    )
    at = Location(paths[0], sample=paths[0])
    return Finding("sample/left-out", message, at, count=len(paths), samples=tuple(paths))


def _converted(source: _Source, form: Form) -> tuple[tuple[str, ...], ...]:
    kinds: defaultdict[str, list[str]] = defaultdict(list)
    for path, header in source.headers.items():
        kinds[f"{mode_text(header.mode, header.dtype)} {shape_text(header.upright_size)}"].append(
            path
        )
    kinds.pop(f"{mode_text(form.mode, form.dtype)} {shape_text((form.height, form.width))}", None)
    commonest = sorted(kinds.items(), key=lambda item: -len(item[1]))
    rows = [(kind, f"{len(paths):,}", few(paths, 1)) for kind, paths in commonest[:_MOST_KINDS]]
    heading = tr("converted from"), tr("images"), tr("first")
    return (heading, *rows, *[("…",)] * (len(kinds) > _MOST_KINDS)) if rows else ()
