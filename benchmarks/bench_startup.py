"""How long `--help` takes, beside an interpreter that does nothing."""

import sys

from benchmarks.measure import SHAPEDOCTOR, Figure, process_cost


def figures(scratch):
    bare = process_cost([sys.executable, "-c", "pass"], repeat=20).seconds
    ours = process_cost([SHAPEDOCTOR, "--help"], repeat=20).seconds
    times = f"{ours * 1000:.0f} ms", f"bare Python: {bare * 1000:.0f} ms"
    yield Figure("`--help`", *times, f"{ours / bare:.1f}× as long", "at most 5×", ours <= 5 * bare)
