"""Says where the wrong dimension came from, once a model or a loss has crashed."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module
from typing import Any

from shapedoctor.core.findings import Cause, Finding, Location
from shapedoctor.core.language import tr
from shapedoctor.core.options import Options
from shapedoctor.core.targets import Kind, Target
from shapedoctor.core.usercode import prints_to_stderr
from shapedoctor.core.wording import shape_text
from shapedoctor.data.signature import signature
from shapedoctor.models.diagnosis import diagnose
from shapedoctor.watch.calls import Call, Frames, framework_of
from shapedoctor.watch.operands import shape_of

_TRACERS = {
    Kind.TORCH: "shapedoctor.models.torch.model",
    Kind.PADDLE: "shapedoctor.models.paddle.model",
    Kind.KERAS: "shapedoctor.models.keras.model",
}
_ANY_BATCH = 2
"""For the batch axis of a TensorFlow graph, which has no length."""
_MOST_NODES = 200


def retraced(call: Call, crash: Finding) -> Finding | None:
    """The tracer's account of the same call; None unless it fails as the run did."""
    given = {str(place): value for place, value in enumerate(call.arguments)} | call.keywords
    shapes = {name: shape for name, value in given.items() if (shape := shape_of(value))}
    inputs = {
        name: tuple(size if isinstance(size, int) else _ANY_BATCH for size in shape)
        for name, shape in shapes.items()
    }
    kind = call.framework.kind
    target = Target(kind, type(call.module).__name__, value=call.module)
    try:
        with prints_to_stderr():
            model = import_module(_TRACERS[kind]).load(target, Options(inputs=inputs))
            model.dtypes = {name: signature(given[name])[2] for name in inputs}
            errors = diagnose([model]).errors
    except Exception:  # Not every call can be made again from its shapes alone.
        return None
    return next((error for error in errors[:1] if _is_the_same(error, crash)), None)


def _is_the_same(traced: Finding, crash: Finding) -> bool:
    if crash.at.layer and traced.at.layer == crash.at.layer:
        return True
    return traced.at.line == crash.at.line and traced.family == crash.family


def makers(tensors: Mapping[str, Any], frames: Frames) -> Iterator[Cause]:
    """The layer that last shaped each tensor, which PyTorch's autograd graph remembers."""
    roots = [
        (variable, value)
        for frame, _ in frames
        for variable, value in (*frame.f_locals.items(), *frame.f_globals.items())
        if (framework := framework_of(value)) and framework.kind is Kind.TORCH
    ]
    for name, tensor in tensors.items():
        if maker := _owner(_last_weight(tensor), roots):
            layer, module = maker
            message = tr(
                "{name} ({shape}) comes from {layer}: {module}",
                name=name,
                shape=shape_text(shape_of(tensor)),
                layer=layer,
                module=f"{type(module).__name__}({module.extra_repr()})",
            )
            yield Cause(message, Location(layer=layer))


def _last_weight(tensor: Any) -> Any:
    pending = deque([getattr(tensor, "grad_fn", None)])
    for _ in range(_MOST_NODES):
        node = pending.popleft() if pending else None
        if hasattr(node, "variable"):
            return node.variable  # type: ignore[union-attr]
        steps = getattr(node, "next_functions", ())
        pending += (step[0] for step in steps if isinstance(step, tuple) and step[0] is not None)
    return None


def _owner(weight: Any, roots: Iterable[tuple[str, Any]]) -> tuple[str, Any] | None:
    for variable, root in roots if weight is not None else ():
        for name, module in root.named_modules():
            if any(weight is own for own in module.parameters(recurse=False)):
                return name or variable, module
    return None
