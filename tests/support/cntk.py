"""Asks real CNTK what it makes of CTF files."""

import json
import os
import subprocess
from pathlib import Path

from tests.support.outside import judge_python

JUDGE = Path(__file__).with_name("cntk_judge.py")


def cntk_command(*args):
    """The words and environment that run a script under real CNTK."""
    python = judge_python("cntk")
    env = {"LD_LIBRARY_PATH": str(python.parents[1] / "lib"), "OMP_NUM_THREADS": "1"}
    # -I keeps the script's folder off the path, where this file would hide the real `cntk`.
    return [python, "-I", "-W", "ignore", *args], env


def run_in_cntk(*args, stdin="", cwd=None):
    argv, env = cntk_command(*args)
    return subprocess.run(
        argv, input=stdin, env={**os.environ, **env}, cwd=cwd, capture_output=True, text=True
    )


def cntk_reads(jobs):
    """One sweep per job: `path`, `streams` or StreamDefs `code`, maybe `frame_mode`, `values`.

    Each verdict has `error`, `warnings`, and by field its `sequences`, `samples` and `values`.
    """
    result = run_in_cntk(JUDGE, stdin=json.dumps(list(jobs), default=str))
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)
