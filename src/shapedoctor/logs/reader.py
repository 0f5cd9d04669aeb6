"""Streams a log of any size, and yields the few places where a known wording may stand."""

import codecs
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import BinaryIO

from shapedoctor.core.errors import CannotCheck
from shapedoctor.core.language import tr

BLOCK = 1 << 20
MOST_SIGHTINGS = 200
"""Of one anchor: a message that is printed at every step is not read at every step."""
_LAST_SIGHTINGS = 8
"""The last ones at the log's end are always read, since that is where a crash is."""
_OVERLAP = 256
_COMPRESSED = (b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")


@dataclass(frozen=True)
class Sighting:
    anchor: bytes
    line: int
    context: bytes
    """The block that holds it, with the two before and the one after."""
    offset: int
    """Into `context`."""

    def before(self, most: int = 3 * BLOCK) -> str:
        return self.context[max(0, self.offset - most) : self.offset].decode(errors="replace")

    def after(self, most: int = 2 * BLOCK) -> str:
        return self.context[self.offset : self.offset + most].decode(errors="replace")


class LogReader:
    def __init__(self, log: BinaryIO, anchors: Sequence[bytes]) -> None:
        self._blocks = _blocks(log)
        self._anchors = anchors
        self._seen: Counter[bytes] = Counter()
        self.lines = 0
        """How many have been read."""

    def sightings(self) -> Iterator[Sighting]:
        """In the log's order."""
        older, old, block = b"", b"", next(self._blocks, b"")
        sieve = None
        for following in chain(self._blocks, [b""]):
            if following and sieve is None:
                sieve = _sieve(self._anchors)
            searched = block + following[:_OVERLAP]
            anchors = sieve(searched) if sieve else self._anchors
            if places := self._places(searched, len(block), anchors, len(following) < BLOCK):
                context, start = b"".join((older, old, block, following)), len(older) + len(old)
                line, counted = self.lines + 1, 0
                for offset, anchor in places:
                    line, counted = line + block.count(b"\n", counted, offset), offset
                    yield Sighting(anchor, line, context, start + offset)
            self.lines += block.count(b"\n")
            older, old, block = old, block, following
        self.lines += old[-1:] not in b"\n"

    def _places(
        self, searched: bytes, end: int, anchors: Sequence[bytes], at_end: bool
    ) -> list[tuple[int, bytes]]:
        anchors = [anchor for anchor in anchors if at_end or self._seen[anchor] < MOST_SIGHTINGS]
        text = searched.lower() if anchors else b""
        places = []
        for anchor in anchors:
            if anchor.partition(b"\\")[0] not in text:  # Spares compiling most of them.
                continue
            found = (match.start() for match in re.finditer(anchor, text) if match.start() < end)
            offsets = list(islice(found, max(0, MOST_SIGHTINGS - self._seen[anchor])))
            if at_end:
                offsets += list(found)[-_LAST_SIGHTINGS:]
            self._seen[anchor] += len(offsets)
            places += [(offset, anchor) for offset in offsets]
        return sorted(places)


def _blocks(log: BinaryIO) -> Iterator[bytes]:
    first = log.read(BLOCK)
    if first.startswith(_COMPRESSED):
        raise CannotCheck(tr("the log is compressed: unpack it, or pipe it in unpacked"))
    blocks = chain([first], iter(partial(log.read, BLOCK), b""))
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # PowerShell's `>` writes it.
        return (text.encode() for text in codecs.iterdecode(blocks, "utf-16", "replace"))
    return blocks


def _sieve(anchors: Sequence[bytes]) -> Callable[[bytes], list[bytes]]:
    """A function that tells in one pass which of the anchors a block holds."""
    import hyperscan

    database = hyperscan.Database()
    flags = hyperscan.HS_FLAG_CASELESS | hyperscan.HS_FLAG_SINGLEMATCH
    database.compile(expressions=list(anchors), ids=list(range(len(anchors))), flags=flags)

    def sieve(block: bytes) -> list[bytes]:
        held: list[bytes] = []
        database.scan(block, lambda index, *_: held.append(anchors[index]))
        return held

    return sieve
