"""Runs shapedoctor as a user does."""

import json
import os
import subprocess
import sys


def shapedoctor(*args, cwd=None, env=None, stdin=None, timeout=300, python=sys.executable):
    result = subprocess.run(
        [python, "-m", "shapedoctor", *map(str, args)],
        cwd=cwd,
        env={**os.environ, "PYTHONIOENCODING": "utf-8", **(env or {})},
        input=stdin or "",
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=timeout,
    )
    assert "internal error" not in result.stderr, result.stderr
    return result


def shapedoctor_json(command, *args, **how):
    """The exit code and the parsed report."""
    result = shapedoctor(command, "--format", "json", *args, **how)
    assert result.stdout, result.stderr
    return result.returncode, json.loads(result.stdout)
