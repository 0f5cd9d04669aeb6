"""The output of `shapes` and `sizes`, as text and as JSON."""

from math import prod

from shapedoctor.core.exhibits import LayerShapes, ModelExhibit, WorkingSizes
from shapedoctor.core.language import tr, trn
from shapedoctor.core.report import Report
from shapedoctor.core.stored import VERSION, Json, to_json
from shapedoctor.core.wording import few, runs_text, shape_text
from shapedoctor.render.text import Pen, plain, table


def shapes_json(report: Report) -> Json:
    layers = [
        {
            "name": layer.name,
            "type": layer.type,
            "outputs": dict(layer.outputs),
            "params": layer.params,
            "parameters": _parameters(layer),
        }
        for layer in report.models[0].layers
    ]
    findings = to_json(report)["findings"]
    return {
        "version": VERSION,
        "layers": layers,
        "findings": findings,
        "unchecked": report.unchecked,
    }


def shapes_text(model: ModelExhibit, colour: bool) -> str:
    counts = [_parameters(layer) for layer in model.layers]
    numbers = ["?" if count is None else f"{count:,}" if count else "" for count in counts]
    widest = max(map(len, [tr("parameters"), *numbers]))
    rows = [
        (layer.name, layer.type, _outputs(layer), number.rjust(widest))
        for layer, number in zip(model.layers, numbers, strict=True)
    ]
    header, *lines = table([(tr("layer"), tr("type"), tr("output"), tr("parameters")), *rows])
    pen = Pen(colour)
    for position in model.failing:
        lines[position] = pen.paint("error", f"{lines[position]}  ← {tr('fails here')}")
    total = sum(count or 0 for count in counts)
    closing = trn("{count} parameter", "{count} parameters", total)
    if None in counts:
        closing = tr("at least {parameters}", parameters=closing)
    return "\n".join([pen.paint("bold", header), *lines, "", closing, ""])


def sizes_json(sizes: WorkingSizes) -> Json:
    return {
        "version": VERSION,
        "works": sizes.works,
        "rule": sizes.rule,
        "range": [sizes.first, sizes.last],
        "current": sizes.current,
        "nearest": sizes.nearest,
        "unchecked": sizes.unchecked,
    }


def sizes_text(sizes: WorkingSizes, colour: bool) -> str:
    pen = Pen(colour)
    headline = tr(
        "{working} of the {tried} square sizes from {first} to {last} work",
        working=len(sizes.works),
        tried=sizes.last - sizes.first + 1,
        first=sizes.first,
        last=sizes.last,
    )
    rows = [(tr("sizes:"), runs_text(sizes.works, 10))] if sizes.works else []
    rows.append((tr("rule:"), sizes.rule))
    if sizes.nearest:
        nearest = tr("{sizes} ({current} fails)", sizes=few(sizes.nearest), current=sizes.current)
        rows.append((tr("nearest:"), nearest))
    gaps = [f"{pen.paint('warning', tr('not checked:'))} {plain(gap)}" for gap in sizes.unchecked]
    return "\n".join([pen.paint("bold", headline), *table(rows, "  "), *gaps, ""])


def _outputs(layer: LayerShapes) -> str:
    if len(layer.outputs) == 1:
        return shape_text(*layer.outputs.values())
    return few([f"{name} {shape_text(shape)}" for name, shape in layer.outputs.items()], 4)


def _parameters(layer: LayerShapes) -> int | None:
    if not all(isinstance(size, int) for shape in layer.params for size in shape):
        return None
    return sum(prod(size for size in shape if isinstance(size, int)) for shape in layer.params)
