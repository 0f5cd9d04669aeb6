"""Reruns every figure, or those of the modules named, and prints them as Markdown."""

import compileall
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import shapedoctor

MODULES = sorted(path.stem[6:] for path in Path(__file__).parent.glob("bench_*.py"))

# An installed package has its bytecode; a checkout may not.
compileall.compile_dir(Path(shapedoctor.__file__).parent, quiet=1)

for name in sys.argv[1:] or MODULES:
    print(f"\n## {name}\n\n| Job | shapedoctor | Peer | Result | Target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for figure in import_module(f"benchmarks.bench_{name}").figures(Path(scratch)):
            target = figure.target + (" **missed**" if figure.met is False else "")
            cells = figure.what, figure.ours, figure.peer, figure.result, target
            print("|", " | ".join(cells), "|", flush=True)
