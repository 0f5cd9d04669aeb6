"""What tests need from outside the project: the corpus, and frameworks in their own environments.

Where one is absent its tests skip with a reason. With SHAPEDOCTOR_REQUIRE_ALL=1, as in CI, any
skip fails the run.
"""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
CORPUS = ROOT.parent / "shared" / "corpus"
JUDGES = Path(os.environ.get("SHAPEDOCTOR_JUDGES", Path.home() / ".cache" / "shapedoctor-judges"))


def corpus(*parts):
    """A path in the corpus. Call it inside a test or fixture."""
    path = CORPUS.joinpath(*parts)
    if not path.exists():
        pytest.skip(f"the corpus is not beside the checkout: no {path}")
    return path


def judge_file(name, *parts):
    path = JUDGES.joinpath(name, *parts)
    if not path.exists():
        pytest.skip(f"{name} is not installed; scripts/judges.py installs it")
    return path


def judge_python(name):
    """The interpreter of "caffe", "cntk", "paddle2" or "tensorflow"."""
    return judge_file(name, "bin", "python")
