"""Text-level clues to a syntax error: look-alike characters, brace counts and indentation."""

import re
from functools import lru_cache

from shapedoctor.core.findings import Edit
from shapedoctor.core.source import SourceText
from shapedoctor.models.caffe.prototxt import STRING, Block, Field

_QUOTES = "\"'“”„‟‘’＂＇″"
_PLAIN = {"−": "-", "–": "-", "—": "-", "。": ".", "、": ",", "【": "[", "】": "]"}
_INVISIBLE = "\u200b\u200c\u200d\u2060\ufeff"


def lookalikes(source: SourceText) -> list[Edit]:
    """Edits that put ASCII for the quotes, punctuation and spaces of a web page."""
    from unicodedata import normalize

    edits = []
    pattern = rf"#.*|{STRING}|([{_QUOTES}][^{_QUOTES}\n]*[{_QUOTES}])|([^\0-\x7f{_QUOTES}]+)"
    for match in re.finditer(pattern, source.text):
        if match[1]:
            edits.append(source.edit(*match.span(), f'"{match[1][1:-1]}"'))
        elif match[2]:
            plain = "".join(_PLAIN.get(c, c) for c in match[2] if c not in _INVISIBLE)
            if (plain := normalize("NFKC", plain)).isascii():
                edits.append(source.edit(*match.span(), plain))
    return edits


@lru_cache(maxsize=1)
def _code(text: str) -> str:
    """The text with its comments blanked and its strings masked, at the same offsets."""
    return re.sub(
        rf"(#.*)|{STRING}", lambda match: (" " if match[1] else "_") * len(match[0]), text
    )


@lru_cache(maxsize=1)
def unclosed_braces(text: str) -> int:
    code = _code(text)
    return code.count("{") - code.count("}")


def token_before(text: str, offset: int) -> tuple[int, int]:
    """The span of the last line's worth of code before `offset`."""
    code = _code(text)[:offset].rstrip()
    return len(code) - len(code.rpartition("\n")[2].lstrip()), len(code)


def indent(text: str, offset: int) -> int:
    line = text[text.rfind("\n", 0, offset) + 1 : offset + 1].expandtabs(4)
    return len(line) - len(line.lstrip())


def left_open(text: str, opened: Field, offset: int) -> tuple[Field, int]:
    """The block that lacks its brace, and where that belongs, judging by the indentation.

    A block that is never closed takes its parent's brace, which then stands too far left.
    """
    while True:
        inner = [
            field for fields in opened.value.values() for field in fields if field.start < offset
        ]
        last = max(inner, key=lambda field: field.start, default=None)
        if last is None or not isinstance(last.value, Block) or last.value.close is None:
            return opened, offset
        if indent(text, last.value.close) >= indent(text, last.start):
            return opened, offset
        opened, offset = last, last.value.close
