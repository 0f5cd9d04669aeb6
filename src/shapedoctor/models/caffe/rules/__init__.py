"""One rule per layer type: its tops' shapes and every check that Caffe makes in setting it up."""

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

__all__ = ["RULES", "dense", "feeds", "forks", "joins", "losses", "pooling", "views", "windows"]
