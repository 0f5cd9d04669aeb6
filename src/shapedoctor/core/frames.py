"""Tells the user's own code from libraries', so that a finding points at a line they can edit."""

import re
import sysconfig
from functools import cache
from pathlib import Path
from traceback import walk_tb

from shapedoctor.core.findings import Location

_LIBRARY = re.compile(r"[\\/](?:site|dist)-packages[\\/]|^<frozen |^<string>$")


@cache
def is_user_file(file: str) -> bool:
    ours = str(Path(__file__).parent.parent / "_")[:-1]
    return not (_LIBRARY.search(file) or file.startswith((ours, sysconfig.get_path("stdlib"))))


@cache
def shown(file: str) -> str:
    """A path as the user would type it: relative, if it lies under the working folder."""
    path = Path(file)
    return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else file


def user_line(error: BaseException) -> Location:
    """The innermost line of the user's code on an exception's way up."""
    for frame, line in reversed(list(walk_tb(error.__traceback__))):
        if is_user_file(frame.f_code.co_filename):
            return Location(shown(frame.f_code.co_filename), line)
    return Location()


def error_text(error: BaseException) -> str:
    """An exception's type and first line."""
    first_line = next(iter(str(error).strip().splitlines()), "")
    return f"{type(error).__name__}: {first_line[:300]}".removesuffix(": ")
