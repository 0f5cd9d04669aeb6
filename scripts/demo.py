"""Installs shapedoctor into .venv and diagnoses the three founding failures."""

import subprocess
import sys

from environment import ROOT, install, program

CHECKS = [
    "examples/caffe/net.prototxt",
    "examples/cntk/train.ctf --streams-from examples/cntk/train.py",
    "examples/paddle/train.py:dataset --batch-size 2",
]

install("--editable", ".[paddle]")
for arguments in CHECKS:
    print(f"\n$ shapedoctor check {arguments}", flush=True)
    result = subprocess.run([program("shapedoctor"), "check", *arguments.split()], cwd=ROOT)
    if result.returncode != 1:
        sys.exit(f"Expected exit code 1, errors found, but got {result.returncode}.")
