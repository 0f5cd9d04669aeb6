"""Takes off what terminals, launchers and loggers put on a program's lines."""

import re

_COLOUR = re.compile(r"(?:\x1b|\\u001b|\\x1b|\ufffd|␛)\[[\d;?]{0,40}[A-Za-z]|\[[\d;]{1,12}m")
_BREAK = re.compile(r"\r*\n|\r|\x08+")
_WORKER = (
    r"\[(?i:rank|default|worker|node|gpu)[ _:-]?\d{1,6}\]:?"  # torchrun
    r"|\[\d{1,6},\d{1,6}\]<std(?:err|out)>:"  # mpirun
    r"|\(\w{0,60} ?pid=\d{1,9}[^)]{0,60}\)"  # Ray
    r"|[\w.-]{1,60}[-_]\d{1,4} {1,20}\|"  # Docker Compose
    r"|\d{1,4}:(?= |$)"  # srun
)
_STAMP = (
    r"\[?(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?\]?"
    r"|(?:- )?\[?(?:INFO|ERROR|DEBUG|CRITICAL|stderr|stdout)\b\]?(?: -|:)?"
    r"|>(?= |$)|E(?=  )|[│|]"  # A quotation, pytest's report, a box.
)
_PREFIX = re.compile(rf"\ufeff?(?: {{0,4}}(?:(?P<worker>{_WORKER})|{_STAMP})(?:(?<!>:) )?){{0,6}}")
_MARK = "\ue000"


def plain_lines(text: str) -> list[str]:
    return [line for _, line in _tagged(text)]


def around(before: str, after: str) -> tuple[list[str], list[str]]:
    """One worker's lines on each side of a place in the log. The place splits its own line."""
    tagged = _tagged(before.replace(_MARK, "") + _MARK + after)
    worker = next(tag for tag, line in tagged if _MARK in line)
    own = "\n".join(line for tag, line in tagged if tag == worker or not (tag and worker))
    head, _, tail = own.partition(_MARK)
    return head.split("\n"), tail.split("\n")


def flat(lines: list[str]) -> str:
    """Lines as one, so that a message reads the same however it was wrapped or escaped."""
    return re.sub(r"(?:\s|\\[nt])+", " ", " ".join(lines))


def _tagged(text: str) -> list[tuple[str | None, str]]:
    """Each line without its prefix, and the worker that the prefix names."""
    tagged = []
    for line in _BREAK.split(_COLOUR.sub("", text).replace("\xa0", " ")):
        prefix = _PREFIX.match(line)
        assert prefix  # It may be empty.
        tagged.append((prefix["worker"], line[prefix.end() :]))
    return tagged
