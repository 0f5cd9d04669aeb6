"""The package as users get it: from a git URL, here by way of the pre-commit hook."""

import os
import shutil
import subprocess
import sys

from tests.support.outside import ROOT
from tests.support.prototxt import residual, saved, twin_branches

HOOK = "repos:\n- repo: {url}\n  rev: {rev}\n  hooks:\n  - id: shapedoctor\n"


def commit_all(folder):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in ("init -q", "add -A", "commit -qm all"):
        subprocess.run([*git, *words.split()], cwd=folder, check=True)
    return subprocess.check_output([*git, "rev-parse", "HEAD"], cwd=folder, text=True).strip()


def test_the_pre_commit_hook_installs_and_stops_faulty_files(tmp_path):
    ours, theirs = tmp_path / "shapedoctor", tmp_path / "project"
    shutil.copytree(ROOT / "src", ours / "src")
    for file in filter(os.path.isfile, ROOT.iterdir()):
        shutil.copy(file, ours)
    theirs.mkdir()
    saved(theirs, HOOK.format(url=ours.as_uri(), rev=commit_all(ours)), ".pre-commit-config.yaml")
    saved(theirs, residual(), "good.prototxt")
    saved(theirs, twin_branches(), "bad.prototxt")
    saved(theirs, "|x 1 2\n" * 20 + "|x 1 2 3\n", "bad.ctf")
    commit_all(theirs)

    def hook(*files):
        return subprocess.run(
            [sys.executable, "-m", "pre_commit", "run", "--files", *files],
            cwd=theirs,
            env={
                **os.environ,
                "PRE_COMMIT_HOME": str(tmp_path / "cache"),
                "SHAPEDOCTOR_LANG": "zh",
            },
            capture_output=True,
            encoding="utf-8",
        )

    passed, stopped = hook("good.prototxt"), hook("bad.prototxt", "bad.ctf")

    assert passed.returncode == 0, passed.stdout
    assert stopped.returncode == 1
    # The compiled scanner and the compiled catalogue both came with the install.
    assert "错误[concat]" in stopped.stdout
    assert "错误[ctf" in stopped.stdout
