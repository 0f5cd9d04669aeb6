"""A size that remembers where it came from.

A history can be run again with other numbers (see `replay`). That is how the repair search tries
thousands of edits, and `sizes` thousands of inputs, without reading the model again. It holds
only if a rule never branches on a size's `value`: arithmetic belongs in a `Formula`, and a
condition in `Node.require`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING

from shapedoctor.core.findings import Shape

if TYPE_CHECKING:
    from shapedoctor.models.graph import Node


@dataclass(frozen=True, slots=True, eq=False)
class Formula:
    """A pure function of integers. Define each once, at module level: replay caches by identity."""

    compute: Callable[..., int]
    spell: Callable[..., str]
    """The arithmetic with the numbers filled in: `ceil((3-3)/2)+1`."""


class Role(Enum):
    """What a knob means, which decides the values worth trying and what a change costs."""

    KERNEL = "k"
    STRIDE = "s"
    PAD = "p"
    DILATION = "d"
    WIDTH = "out"
    """How many channels or features a layer makes."""
    FAN_IN = "in"
    """How many it was declared to take."""
    GROUPS = "g"
    """Convolution groups or attention heads."""
    EXTENT = "size"
    """Any other length: a reshape's dimension, a slice point, an offset, a scale."""
    INPUT = "input"
    """One axis of a model's input."""


class Dim:
    """A constant, an unknown (`value` is None), or the result of a formula at a node."""

    __slots__ = ("formula", "label", "node", "operands", "value")

    def __init__(
        self,
        value: int | None,
        node: Node | None = None,
        formula: Formula | None = None,
        operands: tuple[Dim, ...] = (),
        label: str | None = None,
    ) -> None:
        self.value = value
        self.node = node
        self.formula = formula
        self.operands = operands
        self.label = label
        """The name of a symbolic size."""

    def __str__(self) -> str:
        return self.label or "?" if self.value is None else str(self.value)

    __repr__ = __str__


class Knob(Dim):
    """A number that the user wrote, or left at its default, and could change."""

    __slots__ = ("name", "role", "site")
    value: int
    node: Node

    def __init__(self, value: int, node: Node, name: str, role: Role, site: object) -> None:
        super().__init__(value, node)
        self.name = name
        """In the framework's words: `kernel_size`, `in_features`."""
        self.role = role
        self.site = site
        """Whatever the model needs to find the number in its source."""


Dims = tuple[Dim, ...]


def plain(dims: Iterable[Dim]) -> Shape:
    """The numbers without their history."""
    return tuple(dim.label if dim.value is None else dim.value for dim in dims)


def history(dims: Iterable[Dim]) -> set[Dim]:
    """The sizes, and every size and knob that went into them."""
    seen = set(dims)
    pending = list(seen)
    while pending:
        for operand in pending.pop().operands:
            if operand not in seen:
                seen.add(operand)
                pending.append(operand)
    return seen
