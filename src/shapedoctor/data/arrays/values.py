"""Judges a block of rows at once."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shapedoctor.core.findings import Location
from shapedoctor.core.language import tr
from shapedoctor.data.arrays.columns import Block, Column
from shapedoctor.data.arrays.names import parse_name
from shapedoctor.data.census import Fault, Positions

UNEVEN = "collate/uneven"


def block_faults(block: Block, column: Column, name: str) -> Iterator[tuple[Fault, Any]]:
    """Each fault, and the rows of the block that have it."""
    at, values = Location(str(column.file)), block.values
    for part in [values[field] for field in values.dtype.names or ()] or [values]:
        if part.dtype.kind not in "fc" or np.isfinite(part).all():
            continue
        part = part.reshape(len(values), -1)
        masked = part == -np.inf  # Apart, because masks hold it on purpose.
        bad = block.rows_with((~np.isfinite(part) & ~masked).any(axis=1))
        problem = tr("NaN or infinity in {name}", name=name)
        yield Fault("sample/non-finite", problem, at, fatal=False), bad
        problem = tr("minus infinity in {name}", name=name)
        only_masked = np.setdiff1d(block.rows_with(masked.any(axis=1)), bad)
        yield Fault("sample/minus-infinity", problem, at, fatal=False), only_masked
    if block.nulls is not None:
        # A table's plain columns often have gaps by design; lists and labels do not.
        needed = block.shapes is not None or parse_name(column.name).role == "labels"
        problem = tr("null in {name}", name=name)
        fault = Fault("sample/null", problem, at, "error" if needed else "warning")
        yield fault, block.rows_with(block.nulls)
    if block.uneven:
        problem = tr("the inner lists of {name} differ in length", name=name)
        yield Fault(UNEVEN, problem, at), np.array(block.uneven)


def positions_of(rows: NDArray[Any]) -> Positions:
    """Ascending numbers, a run at a time."""
    found = Positions()
    gaps = np.flatnonzero(np.diff(rows) != 1)
    for first, last in zip(rows[np.r_[0, gaps + 1]], rows[np.r_[gaps, -1]], strict=True):
        found.add(int(first), int(last) + 1)
    return found
