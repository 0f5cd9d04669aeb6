"""Standard output: colour only on a terminal, and no crash on a narrow code page."""

import codecs
import os
import sys
from io import TextIOWrapper
from typing import TextIO

_STAND_INS = {
    "×": "x", "–": "-", "—": "-", "…": "...", "│": "|", "┌": ",", "─": "-", "→": "->", "←": "<-",
    "“": '"', "”": '"', "‘": "'", "’": "'", "≥": ">=", "≤": "<=", "µ": "u",
}  # fmt: skip


def wants_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    if os.environ.get("FORCE_COLOR"):
        return True
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def claim_stdout() -> TextIO:
    """Keep standard output for the report: whatever else writes to it now goes to stderr."""
    sys.stdout.flush()
    kept = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding)
    os.dup2(2, 1)
    return kept


def write(stream: TextIO, text: str) -> None:
    if sys.platform == "win32":
        import colorama

        colorama.just_fix_windows_console()
    encoding = stream.encoding if isinstance(stream, TextIOWrapper) else "utf-8"
    stream.write(text.encode(encoding, "shapedoctor").decode(encoding))
    stream.flush()


def _stand_in(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    missing = error.object[error.start : error.end]
    return "".join(_STAND_INS.get(c) or ascii(c)[1:-1] for c in missing), error.end


codecs.register_error("shapedoctor", _stand_in)
