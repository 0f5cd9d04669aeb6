"""What to feed a forward pass: which arguments, of which shape and dtype."""

from __future__ import annotations

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

from shapedoctor.core.errors import CannotCheck
from shapedoctor.core.language import tr
from shapedoctor.core.options import Inputs
from shapedoctor.core.wording import few, shape_text
from shapedoctor.models.dims import Knob, Role, history
from shapedoctor.models.graph import Graph
from shapedoctor.models.traced.layout import Layout

_MOST_VALUES = 2**31
_BATCH = 2
# By an argument's name: its usual dtype, and a value that is sure to be valid.
_BY_NAME = (
    (r"type_ids|segment|^labels?$", "int64", 0),
    (r"padding_mask", "bool", 0),
    (r"ids$|^tokens$|^idx$|attention_mask$|^len(gth)?s$", "int64", 1),
)
_READS_AXES = re.compile("flatten|view|reshape|cat|mean|sum|transpose|permute", re.IGNORECASE)
_SIDES = {1: "LENGTH", 2: "HEIGHT,WIDTH", 3: "DEPTH,HEIGHT,WIDTH"}


@dataclass(frozen=True)
class Feed:
    name: str
    shape: tuple[int, ...]
    dtype: str
    value: int | None
    """None for noise."""
    positional: bool


def parameters(model: Any) -> tuple[list[str], int]:
    """The names that `forward` takes, and how many of them it must be given."""
    named = [p for p in _signature(model) if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return [p.name for p in named], sum(p.default is p.empty for p in named)


def by_name(model: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """With the parameter's name in place of "0" or "1", where it has one."""
    names = dict(enumerate(parameters(model)[0]))
    return {names.get(int(k), k) if k.isdecimal() else k: value for k, value in given.items()}


def feeds(layout: Layout, shapes: Inputs, dtypes: Mapping[str, str]) -> list[Feed]:
    names, required = parameters(layout.model)
    kinds = {parameter.kind for parameter in _signature(layout.model)}
    for name, shape in shapes.items():
        open_ = (
            inspect.Parameter.VAR_POSITIONAL if name.isdecimal() else inspect.Parameter.VAR_KEYWORD
        )
        if name not in names and open_ not in kinds:
            message = tr(
                "forward takes no input {name}, only {names}", name=name, names=few(names, 8)
            )
            raise CannotCheck(message)
        if prod(shape) > _MOST_VALUES:
            raise CannotCheck(tr("an input of {shape} is too large", shape=shape_text(shape)))
    if missing := [name for name in names[:required] if name not in shapes]:
        message = tr("forward also needs {name}: add --input {name}=SHAPE", name=missing[0])
        raise CannotCheck(message)
    order = sorted(shapes, key=lambda name: names.index(name) if name in names else len(names))
    by_position = {p.name for p in _signature(layout.model) if p.kind is not p.KEYWORD_ONLY}
    made = []
    for position, name in enumerate(order):
        usual = (row[1:] for row in _BY_NAME if re.search(row[0], name))
        dtype, value = next(usual, (layout.dtype, 1))
        dtype = dtypes.get(name, dtype)
        in_place = names[position : position + 1] == [name] and name in by_position
        filling = None if "float" in dtype else value
        made.append(Feed(name, shapes[name], dtype, filling, in_place or name.isdecimal()))
    return made


def examples(layout: Layout) -> list[Any]:
    """The tensors that a Lightning module offers as its input."""
    offered = getattr(layout.model, "example_input_array", None)
    given = offered if isinstance(offered, tuple | list) else [offered]
    return [value for value in given if isinstance(value, layout.framework.tensor_class)]


def first_layer(layout: Layout) -> tuple[str | None, dict[str, Any]]:
    """The rule and settings of the first stock layer that has a say in the input."""
    described = filter(None, map(layout.framework.settings, layout.layers.values()))
    telling = {
        "linear",
        "convolution",
        "transposed_convolution",
        "embedding",
        "recurrent",
        "attention",
    }
    return next((settings for settings in described if settings[0] in telling), (None, {}))


def flat_input(layout: Layout) -> Inputs | None:
    """A model that starts with a linear layer may have stated its input by that."""
    rule, values = first_layer(layout)
    if rule == "linear" and values["in_features"] and parameters(layout.model)[1] == 1:
        return {"0": (_BATCH, values["in_features"])}
    return None


def owes_nothing_to_a_guess(graph: Graph) -> bool:
    """Whether the faults, if any, would also be there with more axes or other sizes."""
    first = next((node for node in graph.nodes if node.params), None)
    if first is None or not graph.errors:
        return first is not None
    between = graph.nodes[first.position : graph.errors[-1].node.position]
    checks = [check for fault in graph.errors for check in fault.checks]
    sizes = history(dim for check in checks for dim in check.operands)
    return (
        all(fault.checks for fault in graph.errors)
        and not any(isinstance(dim, Knob) and dim.role is Role.INPUT for dim in sizes)
        and not any(_READS_AXES.search(node.type) for node in between)
    )


def unstated(layout: Layout, name: str) -> CannotCheck:
    rule, values = first_layer(layout)
    width = values.get("input_size") or values.get("embed_dim") or values.get("in_features")
    if values.get("in_channels"):
        shape = f"{_BATCH},{values['in_channels']},{_SIDES[values['axes']]}"
    elif rule == "embedding":
        shape = f"{_BATCH},LENGTH"
    else:
        shape = f"{_BATCH},…,{width}" if width else "SHAPE"
    names, required = parameters(layout.model)
    flags = [f"--input {name}=SHAPE" for name in names[:required]]
    return CannotCheck(
        tr(
            "{name} does not state its input: give {flags}, or name its data beside it",
            name=name,
            flags=" ".join(flags) if required > 1 else f"--input {shape}",
        )
    )


def _signature(model: Any) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(model.forward).parameters.values())
    except ValueError:  # TorchScript
        return [inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL)]
