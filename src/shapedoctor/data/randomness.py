"""The global random generators of Python, NumPy and whichever frameworks are already imported."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np


@contextmanager
def kept_random_state() -> Iterator[None]:
    """Put every global generator back as it was."""
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_rng_state, torch.get_rng_state())
        if paddle := sys.modules.get("paddle"):
            generator = paddle.base.core.default_cpu_generator()
            restore.callback(generator.set_state, generator.get_state())
        yield


@contextmanager
def other_random_state(*, seeded_too: bool) -> Iterator[None]:
    """The generators as another run might have them; seeded ones change only if `seeded_too`."""
    with kept_random_state():
        seed = random.SystemRandom().getrandbits(32)
        random.seed(seed)  # Python keeps no trace of having been seeded.
        if seeded_too or not _numpy_is_seeded():
            _seed_numpy(seed)
        torch = sys.modules.get("torch")
        # A seed that PyTorch chose itself is 64 random bits; people type shorter ones.
        if torch and (seeded_too or torch.initial_seed() >= 2**32):
            torch.default_generator.manual_seed(seed)
        if seeded_too and (paddle := sys.modules.get("paddle")):
            paddle.base.core.default_cpu_generator().manual_seed(seed)
        yield


def seed_all(seed: int) -> None:
    """Make random transforms draw the same numbers in whichever process reads a stretch."""
    random.seed(seed)
    _seed_numpy(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)
    if paddle := sys.modules.get("paddle"):
        paddle.base.core.default_cpu_generator().manual_seed(seed)


def _seed_numpy(seed: int) -> None:
    """Unlike `np.random.seed`, this leaves the sign that `_numpy_is_seeded` reads."""
    _SCRATCH.seed(seed)
    np.random.set_state(_SCRATCH.get_state())


def _numpy_is_seeded() -> bool:
    """`np.random.seed` discards the entropy that the generator was born with."""
    return np.random.mtrand._rand._bit_generator._seed_seq is None  # type: ignore[attr-defined]


_SCRATCH = np.random.RandomState(0)
