"""One rule per layer type: its tops' shapes and every check that Caffe makes in setting it up."""

from functools import lru_cache

from shapedoctor.models.caffe.rules import (
    dense,
    feeds,
    forks,
    joins,
    losses,
    pooling,
    views,
    windows,
)
from shapedoctor.models.caffe.setup import RULES
from shapedoctor.models.caffe.spelling import slip_of

__all__ = [
    "RULES",
    "dense",
    "feeds",
    "forks",
    "joins",
    "losses",
    "meant_type",
    "pooling",
    "views",
    "windows",
]


@lru_cache(maxsize=256)
def meant_type(written: str) -> str | None:
    """The known type of which this one is a slip. Python is one, though it has no rule."""
    return slip_of(written, [*RULES, "Python"])
