"""Explains the exception that ended a script, with what only the live process knows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from traceback import format_exception
from typing import Any

from shapedoctor.core.findings import Cause, Finding, Location, Shape
from shapedoctor.core.language import tr
from shapedoctor.core.options import Options
from shapedoctor.data.signature import Signature, fields, signature_text
from shapedoctor.logs.explain import explain_text
from shapedoctor.watch.calls import Call, Frames, calls_in, users_frame
from shapedoctor.watch.operands import operands, shape_of, tensors_in
from shapedoctor.watch.origins import makers, retraced
from shapedoctor.watch.passes import Pass


def crash_finding(
    error: BaseException, frames: Frames, latest: Pass | None, options: Options
) -> Finding | None:
    """None if it is no shape fault."""
    told = explain_text("".join(format_exception(error, chain=False)), options).errors
    if not told:
        return None
    calls = calls_in(frames)
    frame, at = users_frame(frames)
    tensors = operands(frame, at.line) if frame and at.line else {}
    layer = calls[-1].name_within(calls[0]) if calls else told[-1].at.layer
    if calls and layer:
        tensors |= _given_to(calls[-1], layer, tensors)
    finding = replace(
        told[-1],
        at=replace(at if at.file else told[-1].at, layer=layer),
        # A log's reader quotes the log, and suggests commands that find what is known here.
        details=tuple(detail for detail in told[-1].details if not detail.code),
        fixes=tuple(fix for fix in told[-1].fixes if not fix.code),
    )
    traced = retraced(calls[0], finding) if calls else None
    if traced is not None and traced.cause:
        finding = replace(traced, at=finding.at)
    else:
        finding = replace(finding, cause=(*makers(tensors, frames), *finding.cause))
    if tensors:
        shapes = tuple(shape_of(tensor) or () for tensor in tensors.values())
        finding = replace(finding, shapes=shapes, labels=tuple(tensors))
    return finding if latest is None else _in_step(finding, latest)


def _given_to(call: Call, layer: str, named: dict[str, Any]) -> dict[str, Any]:
    """The failing module's inputs and weight, which the user's line need not name."""
    given: dict[str, Any] = {}
    for position, argument in enumerate(call.arguments):
        number = f"[{position}]" if len(call.arguments) > 1 else ""
        given |= tensors_in(tr("input of {layer}", layer=layer) + number, argument)
    for name in ("weight", "kernel"):
        with suppress(AttributeError, ValueError):  # Keras's, for a layer that is not built.
            given |= tensors_in(f"{layer}.{name}", getattr(call.module, name))
    known = set(map(id, named.values()))
    return {name: tensor for name, tensor in given.items() if id(tensor) not in known}


def _in_step(finding: Finding, latest: Pass) -> Finding:
    """A model that took every earlier batch is not the first suspect."""
    finding = replace(finding, step=latest.step)
    if latest.batch is None or latest.earlier in (None, latest.batch):
        return finding
    assert latest.earlier is not None
    facts = {
        "step": f"{latest.step:,}",
        "found": signature_text(latest.batch),
        "usual": signature_text(latest.earlier),
    }
    indices: Sequence[int] = sorted(set(latest.indices()))
    if _past_the_batch_axis(latest.batch) == _past_the_batch_axis(latest.earlier):
        message = tr("the batch of step {step} has another size: {found} after {usual}", **facts)
        return replace(finding, cause=(*finding.cause, Cause(message)))
    message = tr("the batch of step {step} is {found}, and every one before was {usual}", **facts)
    first = next(iter(indices), None)
    return replace(
        finding,
        at=replace(finding.at, sample=first),
        cause=(Cause(message, Location(sample=first)),),
        count=max(len(indices), 1),
        samples=tuple(indices),
        fixes=(),
    )


def _past_the_batch_axis(batch: Signature) -> set[tuple[Shape, str]]:
    return {(field.shape[1:], field.dtype) for field in fields(batch)}
