"""A progress bar with the time left, on stderr, only on a terminal and only for slow jobs."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(name: str, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
    """Yield a function to call with each amount of work done. The unit "B" counts bytes."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda amount: None
        return
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # Its monitor thread would make forking workers unsafe.
    with tqdm(desc=name, total=total, unit=unit, unit_scale=True, delay=1, leave=False) as bar:
        yield bar.update
