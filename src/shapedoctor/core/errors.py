"""The one error that ends a job early, and imports that may be missing."""

from __future__ import annotations

from importlib import import_module

from shapedoctor.core.language import tr

TYPE_CHECKING = False  # `--help` does without `typing`.
if TYPE_CHECKING:
    from typing import Any


class CannotCheck(ValueError):
    """Bad usage or an unreadable target. The command line prints its one line and exits 2."""


def import_extra(module: str, extra: str) -> Any:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise CannotCheck(
            tr(
                "this needs {module}, which shapedoctor's [{extra}] extra installs ({error})",
                module=module,
                extra=extra,
                error=error,
            )
        ) from error
