import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapedoctor.core.errors import CannotCheck
from shapedoctor.core.source import SourceText, by_line, chained

texts = st.text("ab\n\r é", max_size=30)


@st.composite
def edits_of(draw, source):
    cuts = sorted(draw(st.sets(st.integers(0, len(source.text)), max_size=6)))
    return [source.edit(a, b, draw(texts)) for a, b in zip(cuts[::2], cuts[1::2], strict=False)]


def test_an_edit_changes_no_other_byte(tmp_path):
    path = tmp_path / "net.prototxt"
    path.write_bytes(b"\xef\xbb\xbf# \xb2\xe2\xca\xd4\r\npad: 1\r\nstride: 2")
    source = SourceText.read(path)
    start = source.text.index("pad: 1")

    edit = source.edit(start, start + 6, "pad: 0")

    assert (edit.line, edit.column, edit.old) == (2, 1, "pad: 1")
    assert source.edited([edit]).to_bytes() == path.read_bytes().replace(b"pad: 1", b"pad: 0")


def test_an_edit_of_text_that_has_since_changed_is_refused():
    edit = SourceText("f", "pad: 1").edit(0, 6, "pad: 0")
    with pytest.raises(CannotCheck, match="changed while"):
        SourceText("f", "pad: 2").edited([edit])


@given(texts, st.data())
def test_chained_edits_give_what_applying_them_in_turn_gives(text, data):
    source = SourceText("f", text)
    first = data.draw(edits_of(source))
    then = data.draw(edits_of(source.edited(first)))

    both = chained(first, then)

    assert both is None or source.edited(both) == source.edited(first).edited(then)


def test_a_later_edit_on_the_same_line_moves_back_and_an_overlapping_one_is_refused():
    source = SourceText("f", "k: 3 s: 1")
    first = [source.edit(0, 4, "k: 3 p: 1")]
    middle = source.edited(first)

    assert chained(first, [middle.edit(10, 14, "s: 2")])[1].column == 6
    assert chained(first, [middle.edit(5, 9, "p: 2")]) is None


def test_edits_of_one_line_are_shown_as_one():
    source = SourceText("f", "Input((28, 28, 1))\n")
    [edit] = by_line([source.edit(11, 13, "64"), source.edit(7, 9, "64")])
    assert (edit.old, edit.new, edit.context) == ("28, 28", "64, 64", ("Input((", ", 1))"))
