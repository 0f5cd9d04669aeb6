import pytest

from shapedoctor.core.files import atomic_path, write_atomically


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "data.ctf"
    path.write_text("old")

    def write_half():
        with atomic_path(path) as draft:
            draft.write_text("ne")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_half()

    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("data.ctf", "old")]


def test_a_rewrite_keeps_the_mode_and_goes_through_a_link(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)

    write_atomically(link, b"new")

    assert link.is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("new", 0o640)
