"""Finds a knob in Python source, and changes it where that is safe.

A knob's `site` is a `Site`, a `Link`, None, or a function that gives one of these when asked.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from shapedoctor.core.findings import Edit, Location
from shapedoctor.core.frames import is_user_file
from shapedoctor.models.dims import Dim, Knob, Role
from shapedoctor.models.formulas import PRODUCT
from shapedoctor.models.graph import Changes
from shapedoctor.models.traced.origins import Link, Site, trail
from shapedoctor.models.traced.rewrites import borrowed, rewritten
from shapedoctor.models.traced.sources import Sources

# These say what a layer computes. The other roles only have to agree with what arrives.
_DESIGN = {Role.WIDTH, Role.KERNEL, Role.STRIDE, Role.PAD, Role.DILATION}


def locate(sources: Sources, knob: Knob) -> Location:
    """Where the number is written, or computed; failing that, its layer."""
    links = _users_trail(sources, knob)
    if not links:
        return knob.node.at
    return links[-1].file.locate(links[-1].expression, knob.node.name)


def edits(sources: Sources, changes: Changes) -> list[Edit] | None:
    found: dict[tuple[str, int, int], Edit] = {}
    for knob, value in changes.items():
        made = _change(sources, knob, value)
        if made is None:
            return None
        for edit in made:
            if found.setdefault((edit.file, edit.line, edit.column), edit) != edit:
                return None
    return list(found.values())


def _users_trail(sources: Sources, knob: Knob) -> list[Link]:
    site = knob.site() if callable(knob.site) else knob.site
    links = trail(sources, site, knob.value) if isinstance(site, Site | Link) else []
    return [link for link in links if is_user_file(link.file.source.file)]


def _change(sources: Sources, knob: Knob, value: int) -> list[Edit] | None:
    links = _users_trail(sources, knob)
    if not links:
        return None
    if not _is_shared(sources, knob, links):
        made = rewritten(links[-1], knob.value, value, _arriving_factors(knob))
        if made:
            return [links[-1].file.merged(made)]
    if knob.role in (Role.FAN_IN, Role.WIDTH, Role.EXTENT):
        return next(filter(None, (borrowed(link, value) for link in links)), None)
    return None


def _is_shared(sources: Sources, knob: Knob, links: list[Link]) -> bool:
    """Whether changing the number where it is written would change more than was asked."""
    if len(links) == 1:
        return False
    if _read_outside_the_model(links) and knob.node.inputs:
        return True
    if knob.role is Role.GROUPS and not _feeds_a_width(sources, knob, links):
        return False
    if not knob.node.inputs and knob.node.fault:  # A constructor refused it.
        return False
    if knob.role in _DESIGN and all(link.passed for link in links):  # One block's own argument.
        return False
    return any(other.role in _DESIGN for other in _sharers(sources, knob, links))


def _feeds_a_width(sources: Sources, knob: Knob, links: list[Link]) -> bool:
    return any(other.role is Role.WIDTH for other in _sharers(sources, knob, links))


def _sharers(sources: Sources, knob: Knob, links: list[Link]) -> Iterator[Knob]:
    """The knobs that other arguments take from the same place."""
    for node in knob.node.graph.nodes:
        for other in node.knobs:
            theirs = _users_trail(sources, other) if other.value == knob.value else []
            ends = {link.expression for link in theirs[-1:]}
            if links[-1].expression in ends and theirs[0].expression is not links[0].expression:
                yield other


def _read_outside_the_model(links: list[Link]) -> bool:
    """A global that code outside any class also reads may serve the data, which is not re-run."""
    use, last = links[-2:]
    if not isinstance(use.expression, ast.Name) or last.passed:
        return False
    if last.file.scope(last.expression) is not last.file.tree:
        return False
    owners = {*use.file.around(use.expression)} - {use.file.tree}
    return any(
        isinstance(node, ast.Name)
        and isinstance(node.ctx, ast.Load)
        and node.id == use.expression.id
        and not any(outer in owners or _is_model(outer) for outer in file.around(node))
        for file in {use.file, last.file}
        for node in ast.walk(file.tree)
    )


def _is_model(node: ast.AST) -> bool:
    methods = node.body if isinstance(node, ast.ClassDef) else []
    return any(getattr(method, "name", None) in ("forward", "call") for method in methods)


def _arriving_factors(knob: Knob) -> list[int]:
    """The sizes that were flattened into the one that this knob is compared with."""
    for check in knob.node.broken:
        for dim in check.operands:
            if dim.formula is PRODUCT and knob not in dim.operands:
                return [factor.value or 0 for factor in _flattened(dim)]
    return []


def _flattened(dim: Dim) -> list[Dim]:
    if dim.formula is not PRODUCT:
        return [dim]
    return [factor for operand in dim.operands for factor in _flattened(operand)]
