import os

import pytest

import shapedoctor
from tests.support.prototxt import residual, saved, twin_branches

BAD_CTF = "|x 1 2\n" * 20 + "|x 1 2 3\n"


@pytest.mark.parametrize("nets", [1, 2])
def test_data_named_beside_nets_gets_its_own_repair_once(tmp_path, nets):
    models = [saved(tmp_path, twin_branches(), f"{n}.prototxt") for n in range(nets)]
    data = saved(tmp_path, BAD_CTF, "train.ctf")

    report = shapedoctor.fix(*models, data)

    assert [error.family for error in report.errors] == ["concat"] * nets + ["ctf"]
    assert report.exit_code == 0


def test_a_net_that_a_solver_names_too_is_in_the_diff_once(tmp_path):
    net = saved(tmp_path, twin_branches())
    saved(tmp_path, f'net: "{net}"\nbase_lr: 0.1\n', "solver.prototxt")

    assert shapedoctor.fix(tmp_path).diff == shapedoctor.fix(net).diff != []


def test_write_repairs_every_net_of_a_folder_and_does_not_call_its_data_cured(tmp_path):
    nets = [saved(tmp_path, twin_branches(), name) for name in ("a.prototxt", "z.prototxt")]
    data = saved(tmp_path, BAD_CTF, "train.ctf")

    report = shapedoctor.fix(tmp_path, write=True)

    assert (report.written, report.exit_code) == (list(map(str, nets)), 1)
    assert shapedoctor.check(*nets).exit_code == 0
    assert data.read_text() == BAD_CTF


def test_a_read_only_net_is_left_alone_and_the_others_are_repaired(tmp_path, monkeypatch):
    free, locked = (saved(tmp_path, twin_branches(), f"{name}.prototxt") for name in "ab")
    # No mode stops root, who may be running the tests.
    monkeypatch.setattr(os, "access", lambda path, mode: path != locked)

    report = shapedoctor.fix(free, locked, write=True)

    assert (report.written, report.exit_code) == ([str(free)], 1)
    assert "read-only" in report.unchecked[0]
    assert locked.read_text() == twin_branches()


def test_a_copy_never_replaces_the_net_that_a_solver_names(tmp_path):
    net = saved(tmp_path, twin_branches())
    solver = saved(tmp_path, f'net: "{net}"\nbase_lr: 0.1\n', "solver.prototxt")

    with pytest.raises(ValueError, match="would overwrite"):
        shapedoctor.fix(solver, output=net)


def test_fix_says_so_when_it_writes_no_copy(tmp_path):
    report = shapedoctor.fix(saved(tmp_path, residual()), output=tmp_path / "copy.prototxt")

    assert "copy.prototxt was not written" in str(report)
