"""Sends a result to standard output or a file, in the format asked for."""

import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

from shapedoctor import __version__
from shapedoctor.cli.console import wants_colour, write
from shapedoctor.core.errors import CannotCheck
from shapedoctor.core.language import tr
from shapedoctor.core.report import Report
from shapedoctor.render.text import render_text


class Output:
    def __init__(self, args: Namespace) -> None:
        self.stream: TextIO = sys.stdout
        self.path = Path(args.output).absolute() if getattr(args, "output", None) else None
        suffix = self.path.suffix[1:].lower() if self.path else ""
        self.format: str = args.format or (
            suffix if suffix in ("json", "sarif", "html") else "text"
        )
        if self.path:
            self._refuse_bad_path(self.path, args)

    def report(self, report: Report, text: Callable[[bool], str] | None = None) -> None:
        if self.format == "html":
            from shapedoctor.render.html import render_html

            page = render_html(report)
            self._send(page if self.path else page.encode("ascii", "xmlcharrefreplace").decode())
        elif self.format == "sarif":
            from shapedoctor.render.sarif import to_sarif

            self.json(to_sarif(report, __version__))
        elif self.format == "json":
            from shapedoctor.core.stored import to_json

            self.json(to_json(report))
        else:
            self.text(text or (lambda colour: render_text(report, colour)))

    def text(self, render: Callable[[bool], str]) -> None:
        self._send(render(not self.path and wants_colour(self.stream)))

    def json(self, value: Any) -> None:
        import json

        self._send(json.dumps(value) + "\n")

    def _send(self, content: str) -> None:
        if self.path:
            from shapedoctor.core.files import write_atomically

            write_atomically(self.path, content.encode(errors="backslashreplace"))
        else:
            write(self.stream, content)

    @staticmethod
    def _refuse_bad_path(path: Path, args: Namespace) -> None:
        """Before the work is done, not after."""
        if path.is_dir() or not path.parent.is_dir():
            raise CannotCheck(tr("cannot write the report to {path}", path=args.output))
        given = [*getattr(args, "targets", ()), *getattr(args, "script", ())[:1]]
        given += [
            getattr(args, name, None) for name in ("log", "model", "images", "ctf", "streams_from")
        ]
        files = (Path(name.split(".py:")[0] + ".py" * (".py:" in name)) for name in given if name)
        if path.resolve() in map(Path.resolve, files):
            raise CannotCheck(tr("the report would overwrite {path}", path=args.output))
