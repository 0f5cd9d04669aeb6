"""Words a cure: as a suspect, and as a repair with its merits and its costs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from shapedoctor.core.findings import Cause, Fix, Shape
from shapedoctor.core.language import tr, trn
from shapedoctor.core.wording import few, shape_text
from shapedoctor.models.blame import Blame, Cure
from shapedoctor.models.dims import Knob, plain
from shapedoctor.models.graph import Fault, Graph, Model
from shapedoctor.models.habits import WINDOW_ROLES
from shapedoctor.models.repair import Attempt
from shapedoctor.models.replay import Replay
from shapedoctor.models.story import arithmetic, lineage

_USUAL_SIZES = range(16, 257)


def cause(cure: Cure, fault: Fault, model: Model) -> Cause:
    if cure.proposal:
        return cure.proposal.suspect
    knob, value = next(iter(cure.changes.items()))
    if cure.changes_input:
        name, shape = next(iter(_inputs_after(cure, fault.node.graph).items()), ("", ()))
        if name:
            message = tr(
                "the input {name} is {shape}, where {other} would fit",
                name=name,
                shape=shape_text(fault.node.graph.inputs[name].shape),
                other=shape_text(shape),
            )
            return Cause(message, replace(model.locate(knob), layer=knob.node.name))
    suspect = bare_cause(knob, fault, model)
    if sum(other.node is knob.node for other in cure.changes) > 1:
        return suspect
    message = tr("{fact}; {value} would fit", fact=suspect.message, value=value)
    return replace(suspect, message=message)


def bare_cause(knob: Knob, fault: Fault, model: Model) -> Cause:
    """A number's part in a fault, with the arithmetic that it enters."""
    sizes = (dim for check in fault.checks for side in check.operands for dim in lineage(side))
    made = next((dim for dim in sizes if dim.node is knob.node and knob in dim.operands), None)
    fact = tr("{layer} has {name} {value}", layer=knob.node.label, name=knob.name, value=knob.value)
    if made and arithmetic(made):
        fact = tr("{fact}, which gives {sum} = {size}", fact=fact, sum=arithmetic(made), size=made)
    return Cause(fact, replace(model.locate(knob), layer=knob.node.name))


def verified_fix(attempt: Attempt, start: Attempt, blame: Blame) -> Fix:
    cures = [cure for _, cure in attempt.steps]
    after = attempt.graphs[start.graphs.index(blame.graph)]
    reshaped = reshaped_weights(blame.graph, after)
    edited = {node.name for fault, cure in attempt.steps for node in cure.nodes or [fault.node]}
    costs = [cost for cure in cures for cost in _costs(cure, reshaped)]
    if lost := [name for name in reshaped if name in edited]:
        costs.append(tr("saved weights of {layers} will no longer load", layers=few(lost)))
    if any(graph.unchecked for graph in attempt.graphs):
        costs.append(tr("verified only for the parts that could be checked"))
    keeps = attempt.edits and keeps_weights(blame.graph, after)
    merits = [tr("weights still load")] if keeps else []
    if len(cures) == 1 and cures[0].changes and not cures[0].changes_input:
        merits += _merits(cures[0], blame, after)
    title = "; ".join(_title(cure, fault.node.graph) for fault, cure in attempt.steps)
    return Fix(title, True, attempt.edits, tuple(merits), tuple(dict.fromkeys(costs)))


def untestable_fix(cure: Cure, graph: Graph, model: Model) -> Fix:
    at = model.locate(next(iter(cure.changes)))
    why = tr("the number is computed or shared, so it is not edited for you")
    where = [tr("it comes from {file}:{line}", file=at.file, line=at.line)] if at.line else []
    return Fix(_title(cure, graph), costs=(why, *where))


def keeps_weights(before: Graph, after: Graph) -> bool:
    """False too if the failing trace stopped before some layer's weights were seen."""
    return _weights(before) == _weights(after)


def _weights(graph: Graph) -> dict[str, list[Shape]]:
    return {node.name: [plain(dims) for dims in node.params] for node in graph.nodes if node.params}


def reshaped_weights(before: Graph, after: Graph) -> list[str]:
    """The layers whose weights have another shape."""
    old = _weights(before)
    known = {name: shapes for name, shapes in old.items() if not any(None in s for s in shapes)}
    return [name for name, shapes in _weights(after).items() if known.get(name, shapes) != shapes]


def _inputs_after(cure: Cure, graph: Graph) -> dict[str, Shape]:
    """As the user would write them: a free axis stays free."""
    if any(knob.value < 1 for knob in cure.changes):
        return {}  # A setting that is missing, rather than a shape that is wrong.
    return {
        name: tuple(
            new if isinstance(old, int) else old
            for old, new in zip(graph.inputs[name].shape or (), shape, strict=True)
        )
        for name, shape in graph.inputs_with(cure.changes).items()
    }


def _title(cure: Cure, graph: Graph) -> str:
    if cure.proposal:
        return cure.proposal.title
    if cure.changes_input and (inputs := _inputs_after(cure, graph)):
        shapes = [f"{name}={shape_text(shape)}" for name, shape in inputs.items()]
        shown = few(shapes) if len(graph.inputs) > 1 else shape_text(*inputs.values())
        return tr("use an input of {shape}", shape=shown)
    changes = dict.fromkeys(f"{k.name} {k.value} → {value}" for k, value in cure.changes.items())
    layers = few([node.label for node in sorted(cure.nodes, key=lambda node: node.position)])
    return tr("{changes} in {layers}", changes=", ".join(changes), layers=layers)


def _merits(cure: Cure, blame: Blame, after: Graph) -> Iterator[str]:
    if cure.safe and after.replayable:
        yield tr("same shapes at sizes that worked")
    if blame.habits.like_siblings(cure.changes):
        yield tr("like its siblings")
    if len(cure.nodes) > 1 and after.replayable and after.image_knobs:
        trials = Replay.of(after).run((knob, _USUAL_SIZES) for knob in after.image_knobs)
        if len(trials.passed()) == len(_USUAL_SIZES):
            first, last = _USUAL_SIZES[0], _USUAL_SIZES[-1]
            yield tr("every size from {first} to {last} works", first=first, last=last)


def _costs(cure: Cure, reshaped: Sequence[str]) -> Iterator[str]:
    if cure.proposal:
        yield from cure.proposal.costs
    elif cure.changes_input:
        yield tr(
            "the data must then have this shape; `shapedoctor sizes` lists the sizes that work"
        )
    elif moved := {
        k.node for k in cure.changes if k.role in WINDOW_ROLES and k.node.name not in reshaped
    }:
        yield trn(
            "the layer then reads other cells, so fine-tune a model that is already trained",
            "the layers then read other cells, so fine-tune a model that is already trained",
            len(moved),
        )
