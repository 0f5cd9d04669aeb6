"""What PyTorch's and Paddle's loaders share: a fetcher reads samples, then collates them."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType
from typing import Any

_FETCHERS = {"torch.utils.data._utils.fetch", "paddle.io.dataloader.fetcher"}
_WORKER_INFO = ("torch.utils.data", "paddle.io")


@dataclass(frozen=True)
class Batching:
    collate: Callable[[list[Any]], Any]
    size: int

    @property
    def is_default(self) -> bool:
        home = getattr(self.collate, "__module__", None) or ""
        return home.startswith(("torch.utils.data.", "paddle.io."))


def is_fetch(frame: FrameType) -> bool:
    return frame.f_code.co_name == "fetch" and frame.f_globals.get("__name__") in _FETCHERS


def current_batching() -> Batching | None:
    """How the loader that is reading a sample at this moment will batch it, if one is."""
    frame = inspect.currentframe()
    while frame is not None and not is_fetch(frame):
        frame = frame.f_back
    if frame is None:
        return None
    fetcher, indices = (frame.f_locals[name] for name in frame.f_code.co_varnames[:2])
    return Batching(fetcher.collate_fn, len(indices) if makes_batches(fetcher) else 1)


def makes_batches(fetcher: Any) -> bool:
    """False for `batch_size=None`, where each sample is passed on alone."""
    return bool(getattr(fetcher, "auto_collation", None) or vars(fetcher).get("auto_collate_batch"))


def is_keras_adapter(dataset: Any) -> bool:
    """Keras wraps arrays and finished batches in PyTorch loaders of its own."""
    return type(dataset).__module__.startswith("keras.")


def worker_number() -> int | None:
    """None outside a loader's worker process."""
    found = (sys.modules[home].get_worker_info() for home in _WORKER_INFO if home in sys.modules)
    return next((info.id for info in found if info is not None), None)
