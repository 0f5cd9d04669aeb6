"""Places a model's layers on a grid so that no edge runs through a layer.

A layer keeps its column free down to its last reader, and its edges leave that column only in
the gap above each reader.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from shapedoctor.core.exhibits import LayerShapes


@dataclass(frozen=True, slots=True)
class Cell:
    row: int
    column: int


def place(layers: Sequence[LayerShapes]) -> list[Cell]:
    sources = [
        [source for source, _ in layer.inputs if 0 <= source < at]
        for at, layer in enumerate(layers)
    ]
    rows = _rows(sources)
    free_from = [row + 1 for row in rows]
    for at, own in enumerate(sources):
        for source in own:
            free_from[source] = max(free_from[source], rows[at])
    columns = [0] * len(layers)
    taken_until: dict[int, int] = {}

    def wish(at: int) -> int:
        own = (columns[source] for source in sources[at])
        return min((c for c in own if taken_until[c] <= rows[at]), default=0)

    for at in sorted(range(len(layers)), key=rows.__getitem__):
        column = wish(at)
        while taken_until.get(column, 0) > rows[at]:
            column += 1
        columns[at], taken_until[column] = column, free_from[at]
    return [Cell(row, column) for row, column in zip(rows, columns, strict=True)]


def _rows(sources: list[list[int]]) -> list[int]:
    """Each layer as low as its readers allow, so that branches end beside each other."""
    rows: list[int] = []
    read = {source for own in sources for source in own}
    for at, own in enumerate(sources):
        alone = not own and at not in read
        rows.append(
            1 + max((rows[source] for source in own), default=rows[-1] if alone and rows else -1)
        )
    lowest: dict[int, int] = {}
    for at in reversed(range(len(rows))):
        rows[at] = lowest.get(at, rows[at])
        for source in sources[at]:
            lowest[source] = min(lowest.get(source, len(rows)), rows[at] - 1)
    return rows
