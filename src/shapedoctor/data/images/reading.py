"""Reads one image's header, and makes sure that the rest of the file is there."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from PIL import Image, UnidentifiedImageError

from shapedoctor.core.errors import CannotCheck
from shapedoctor.core.frames import error_text
from shapedoctor.core.language import tr
from shapedoctor.data.images import medical
from shapedoctor.data.images.formats import MEDICAL, BrokenImage, Header, named_format
from shapedoctor.data.images.markers import VERDICTS

_MODES = {
    "1": "1-bit", "L": "grey", "I": "grey", "F": "grey", "P": "palette", "PA": "palette",
    "LA": "grey+alpha", "RGBA": "rgba", "CMYK": "cmyk",
}  # fmt: skip
_ORIENTATION = 0x0112
_CUT_SHORT = re.compile(r"truncated|not enough (image )?data|not large enough", re.IGNORECASE)
# An interrupted download into a file of full length leaves zeros where the rest should be.
_UNWRITTEN = bytes(64)


def read_header(path: str) -> Header:
    """Raises `BrokenImage` for a file that a loader could not read in full."""
    with reporting_breakage():
        file = Path(path)
        if file.stat().st_size == 0:
            raise BrokenImage("empty")
        if not file.is_file():
            raise BrokenImage("unreadable", tr("it is not a file"))
        if named_format(path) == "NIfTI":
            return medical.nifti_header(path)
        content = file.read_bytes()
        if content[128:132] == b"DICM" or named_format(path) in MEDICAL:
            return medical.dicom_header(content)
        return _header(content)


def encoded_header(content: bytes) -> Header:
    """The same, for an image held in memory."""
    with reporting_breakage():
        return _header(content)


def header_of(image: Image.Image) -> Header:
    """Call it before the image is decoded."""
    base = image.mode.partition(";")[0]
    if ";16" in raw_mode(image) and image.format != "BMP":  # BMP's 16 bits are a whole pixel.
        dtype = "int16" if raw_mode(image).endswith("S") else "uint16"
    elif image.format == "PPM" and base == "I":
        dtype = "uint16"
    else:
        dtype = {"I": "int32", "F": "float32"}.get(base, "uint8")
    # Asking for EXIF that is not in the header would decode a PNG. Pillow turns TIFFs by itself.
    orientation = image.getexif().get(_ORIENTATION, 1) if "exif" in image.info else 1
    return Header(
        "JPEG" if image.format == "MPO" else str(image.format),
        _MODES.get(base, "rgb"),
        dtype,
        (image.height, image.width),
        int(orientation) if orientation in range(1, 9) else 1,
    )


def raw_mode(image: Image.Image) -> str:
    """How the file packs its pixels, which tells 16-bit colour where Pillow's mode does not."""
    tiles = getattr(image, "tile", None)
    arguments = tiles[0][3] if tiles else ""
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


@contextmanager
def reporting_breakage() -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except (BrokenImage, CannotCheck):
        raise
    except (FileNotFoundError, NotADirectoryError) as error:
        raise BrokenImage("missing") from error
    except Exception as error:  # Decoders raise errors of every type.
        if isinstance(error, EOFError) or _CUT_SHORT.search(str(error)):
            raise BrokenImage("truncated") from error
        reason = getattr(error, "strerror", None) or error_text(error)
        raise BrokenImage("unreadable", reason) from error


def _header(content: bytes) -> Header:
    try:
        image = Image.open(io.BytesIO(content))
    except UnidentifiedImageError:
        raise _not_an_image(content) from None
    header = header_of(image)
    verdict = VERDICTS[header.format](content) if header.format in VERDICTS else "doubtful"
    if verdict != "whole" and header.format in VERDICTS and content.endswith(_UNWRITTEN):
        raise BrokenImage("truncated")
    if verdict == "damaged":
        raise BrokenImage("damaged", tr("its pixels do not match their checksum"))
    if verdict != "whole":
        image.load()
    if header.dtype == "float32":
        medical.require_finite(image)
    return header


def _not_an_image(content: bytes) -> BrokenImage:
    for name, magic in (("PNG", b"\x89PNG"), ("JPEG", b"\xff\xd8\xff")):
        if content.startswith(magic):
            if VERDICTS[name](content) == "unfinished":
                return BrokenImage("truncated")
            return BrokenImage("damaged", tr("its header is damaged"))
    if content.startswith(b"version https://git-lfs"):
        return BrokenImage("unreadable", tr("it is a Git LFS pointer; run `git lfs pull`"))
    if re.match(rb"\s*<(!doctype html|html)", content[:100], re.IGNORECASE):
        return BrokenImage("unreadable", tr("it is a web page, not an image"))
    with suppress(UnicodeError):
        if content[:100].decode("ascii").replace("\n", "").replace("\r", "").isprintable():
            return BrokenImage("unreadable", tr("it is text, not an image"))
    return BrokenImage("unreadable", tr("it is in no image format that Pillow knows"))
