"""What a scan reads from, and the loop that reads one stretch of it."""

from abc import ABC, abstractmethod
from collections.abc import MutableSequence
from typing import Protocol

from shapedoctor.core.errors import CannotCheck
from shapedoctor.core.findings import Sample
from shapedoctor.core.frames import error_text, user_line
from shapedoctor.core.language import tr
from shapedoctor.data.census import Census, Fault
from shapedoctor.data.randomness import seed_all

Piece = tuple[int, Census]
"""The position of a stretch's first sample, and the stretch's census."""


class Source(Protocol):
    """Samples by position. It is forked or pickled into each worker."""

    @property
    def name(self) -> str: ...

    def __len__(self) -> int: ...

    def examine(self, index: int, census: Census, /) -> None:
        """Count one sample's signature and faults. An exception becomes a fault."""

    def sample(self, index: int, /) -> Sample:
        """How a finding names it."""


class Stream(ABC):
    """A source that is read in order until it raises `Exhausted`. Its length is 0 if unknown."""

    limit: int

    @abstractmethod
    def __len__(self) -> int: ...


class Exhausted(Exception):
    """A stream has no more samples."""


class Stalled(BaseException):
    """Ends a read that hangs. It holds the fault, and passes the dataset's `except Exception`."""


def read_stretch(source: Source, stretch: range, cursor: MutableSequence[int]) -> Census:
    """`cursor[0]` tells the parent which sample is being read, should this process never answer."""
    census, examine = Census(seen=len(stretch)), source.examine
    seed_all(stretch.start)
    for index in stretch:
        cursor[0] = index
        try:
            examine(index, census)
        except Exhausted:
            census.seen = index - stretch.start
            break
        except CannotCheck:
            raise
        except Stalled as stalled:
            census.fault(index, stalled.args[0])
        except (Exception, SystemExit) as error:
            census.fault(index, raised(error))
    return census


def hang(timeout: float) -> Fault:
    problem = tr("reading takes more than {seconds} s (see --timeout)", seconds=f"{timeout:g}")
    return Fault("sample/hangs", problem)


def raised(error: BaseException) -> Fault:
    problem = tr("reading raises {error}", error=type(error).__name__)
    return Fault("sample/raises", problem, user_line(error), example=error_text(error))
