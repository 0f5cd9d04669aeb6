"""Fills the templates. Users' text reaches the page only through Jinja's escaping."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from shapedoctor.core.findings import Location
from shapedoctor.core.language import language
from shapedoctor.core.report import Report
from shapedoctor.core.stored import MAX_SAMPLES
from shapedoctor.core.wording import runs_text, shape_text
from shapedoctor.render.html import charts, graph, words


def render_html(report: Report) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        shape=shape_text,
        place=_place,
        base64=_base64,
        runs=runs_text,
        number="{:,}".format,
        percent="{:.3f}%".format,
    )
    templates.globals.update(
        say=words.phrases(),
        charts=charts,
        draw=graph.draw,
        anchors=_anchors(report),
        max_samples=MAX_SAMPLES,
    )
    script = _asset("page.js")
    page = templates.get_template("page.html").render(
        report=report,
        verdict=words.verdict(report),
        tallies=words.tallies(report),
        language=language(),
        style=_asset("style.css"),
        script=script,
        script_hash=_base64(sha256(script.encode()).digest()),
    )
    # A file's name may hold bytes that are not UTF-8.
    return page.encode("utf-8", "replace").decode()


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _base64(content: bytes) -> str:
    return b64encode(content).decode()


def _place(at: Location) -> str:
    return ":".join(str(part) for part in (at.file, at.line) if part is not None)


def _anchors(report: Report) -> dict[str, str]:
    """Each layer's element, by name. Where models share a name, a marked layer wins."""
    anchors: dict[str, str] = {}
    marked: dict[str, str] = {}
    for number, model in enumerate(report.models):
        for at, layer in enumerate(model.layers):
            known = marked if at in model.failing or at in model.blamed else anchors
            known.setdefault(layer.name, f"layer-{number}-{at}")
    return anchors | marked
