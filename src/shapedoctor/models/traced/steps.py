"""What a rule works with: one call, its node, and the tensors that reach it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from shapedoctor.core.findings import Fix
from shapedoctor.models.dims import Dim, Dims, Knob, Role
from shapedoctor.models.formulas import PRODUCT
from shapedoctor.models.graph import Node, Proposal, Tensor
from shapedoctor.models.traced.calls import Call
from shapedoctor.models.traced.origins import Site, is_fixed, trail

if TYPE_CHECKING:
    from shapedoctor.models.traced.recorder import Recorder

Cures = Callable[[], Iterable[Proposal]]
Prediction = list[Dims] | None
"""The sizes of each output. After a complaint, those to carry on with, if there are any."""


@dataclass(frozen=True)
class Complaint:
    """Why a rule expects the call to fail. It becomes a fault only if the framework agrees."""

    code: str
    message: str
    cures: Cures | None = None
    advice: tuple[Fix, ...] = ()
    tensors: tuple[Tensor, ...] | None = None


@dataclass(eq=False)
class Step:
    recorder: Recorder
    node: Node
    call: Call
    complaint: Complaint | None = None
    prediction: Prediction = None
    weight: Dims = ()
    """The history of the layer's main weight."""
    batch_loss: tuple[Complaint, Dims] | None = None
    """A reshape changed the batch size, which may be meant; and any two sizes that then differ."""
    tensors: dict[int, Tensor] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """For messages, where a bare place in a `Sequential` would read as a size."""
        name = self.node.name
        return f"{self.node.type} {name}" if name.isdigit() else name

    @property
    def x(self) -> Tensor:
        return self.tensor(self.call.values["x"])

    def tensor(self, raw: Any) -> Tensor:
        return self.tensors[id(raw)]

    def dims(self, name: str = "x") -> Dims:
        return self.tensor(self.call.values[name]).dims or ()

    def get(self, name: str, default: Any = None) -> Any:
        value = self.call.values.get(name)
        return default if value is None else value

    def knob(self, name: str, role: Role, index: int | None = None, default: int = 1) -> Knob:
        value = self.get(name, default)
        if isinstance(value, tuple | list):
            value = value[index or 0]
        return self.node.knob(name, role, int(value), self.call.sites(name, index))

    def per_axis(self, name: str, role: Role, count: int, default: int = 1) -> list[Knob]:
        """One knob for all axes where they agree, as `kernel_size=3` is one number."""
        value = self.get(name, default)
        if not isinstance(value, tuple | list) or len(set(value)) == 1:
            return [self.knob(name, role, None, default)] * count
        if len(value) != count:
            raise ValueError(name)
        return [self.knob(name, role, index) for index in range(count)]

    def is_fixed(self, name: str, index: int | None, value: int) -> bool:
        site = self.call.sites(name, index)
        return isinstance(site, Site) and is_fixed(trail(self.recorder.sources, site, value))

    def product(self, dims: Sequence[Dim]) -> Dim:
        return dims[0] if len(dims) == 1 else self.node.derive(PRODUCT, *dims)

    def holds(self, condition: Callable[..., bool], *dims: Dim) -> bool:
        """`Node.require`, but a size that has no history is not held to its value in replays."""
        if any(dim.node is None for dim in dims) and condition(*(dim.value for dim in dims)):
            return True
        return self.node.require(condition, *dims)

    def complain(
        self,
        code: str,
        message: str,
        cures: Cures | None = None,
        advice: tuple[Fix, ...] = (),
        tensors: tuple[Tensor, ...] | None = None,
    ) -> None:
        self.complaint = self.complaint or Complaint(code, message, cures, advice, tensors)

    def fail(self, complaint: Complaint) -> None:
        self.node.fail(
            complaint.code,
            complaint.message,
            complaint.tensors,
            proposals=complaint.cures,
            advice=complaint.advice,
        )


def size(dim: Dim) -> int:
    """A traced size is always known."""
    return dim.value or 0


def is_width(dim: Dim) -> bool:
    """Whether a layer made the size as its channels or features."""
    return isinstance(dim, Knob) and dim.role is Role.WIDTH


def is_input_axis(dim: Dim, axis: int) -> bool:
    return isinstance(dim, Knob) and dim.role is Role.INPUT and dim.node.knobs.index(dim) == axis
