from hypothesis import given
from hypothesis import strategies as st

from shapedoctor.core.exhibits import LayerShapes
from shapedoctor.render.html.layout import Cell, place


def layers_reading(*sources):
    return [LayerShapes("", "", {}, (), tuple((at, None) for at in own)) for own in sources]


@given(st.lists(st.lists(st.integers(0, 30), max_size=3), min_size=1, max_size=30))
def test_no_layer_lies_on_another_or_on_an_edge(picks):
    sources = [[pick % at for pick in own if at] for at, own in enumerate(picks)]
    cells = place(layers_reading(*sources))

    assert len(set(cells)) == len(cells)
    for reader, own in zip(cells, sources, strict=True):
        for source in (cells[at] for at in own):
            assert source.row < reader.row
            passed = {Cell(row, source.column) for row in range(source.row + 1, reader.row)}
            assert not passed & set(cells)


def test_branches_end_beside_each_other_and_join_in_the_main_column():
    cells = place(layers_reading([], [0], [0], [2], [3], [1, 4]))

    assert (cells[1], cells[4], cells[5]) == (Cell(3, 0), Cell(3, 1), Cell(4, 0))
