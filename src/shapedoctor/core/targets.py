"""What a user names on the command line or passes to the library, once it is recognised."""

from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shapedoctor.core.usercode import Recipe


class Kind(Enum):
    CAFFE = auto()
    """A net or a solver."""
    CAFFE_WEIGHTS = auto()
    ONNX = auto()
    KERAS = auto()
    """A `.keras` file or a live model."""
    TORCH = auto()
    PADDLE = auto()
    CHECKPOINT = auto()
    CTF = auto()
    IMAGES = auto()
    """A folder of images, a list file or one image."""
    ARRAYS = auto()
    """`.npy`, `.npz`, HDF5, Parquet or LMDB, or a folder of such files."""
    DATASET = auto()
    """A Python dataset, loader or sequence."""


MODELS = frozenset({Kind.CAFFE, Kind.ONNX, Kind.KERAS, Kind.TORCH, Kind.PADDLE})
DATA = frozenset({Kind.IMAGES, Kind.ARRAYS, Kind.DATASET})


@dataclass(frozen=True, eq=False)
class Target:
    """A file (`path`), named Python code (`recipe` and `value`) or a live object (`value`)."""

    kind: Kind
    name: str
    """As the user typed it, or a live object's class."""
    path: Path | None = None
    recipe: "Recipe | None" = None
    value: Any = None
    """For a recipe that names a model, None: its framework builds it, without weights if it can."""
    found: bool = False
    """Found in a project's folder, rather than named."""
