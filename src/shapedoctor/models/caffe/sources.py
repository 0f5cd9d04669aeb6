"""Finds the files that a net names, and remembers what its data layers' sources hold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from os.path import lexists
from pathlib import Path

from shapedoctor.core.errors import CannotCheck
from shapedoctor.core.findings import Finding, Sample
from shapedoctor.core.language import tr
from shapedoctor.models.caffe.layers import Layer
from shapedoctor.models.caffe.prototxt import Block

Sizes = tuple[int, ...]
Labels = Mapping[int, Sequence[Sample]]
"""The records that have each label."""


@dataclass
class Store:
    """What an LMDB, an image list or a list of HDF5 files holds."""

    path: str = ""
    shapes: list[Sizes | None] = field(default_factory=list)
    """Of a usual record, for each top in turn."""
    total: int = 0
    by_shape: dict[Sizes, list[Sample]] = field(default_factory=dict)
    """The images of each size."""
    labels: Callable[[int], Labels] | None = None
    """Reads a top, given by its index, as labels. None unless every record is checked."""
    is_lmdb: bool = False
    findings: list[Finding] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)


def find_base(name: str, beside: str) -> Path | None:
    """Caffe looks in the folder it is run from, which is usually at or above the file `beside`."""
    folders = (Path(), *Path(beside).parents, *Path(beside).absolute().parents)
    return next((folder for folder in folders if name and lexists(folder / name)), None)


def find(name: str, beside: str) -> Path | None:
    folder = find_base(name, beside)
    return folder and folder / name


class Sources:
    """Shared by a net's states and edited copies, so that each source is read once."""

    def __init__(self, net_file: str, *, whole: bool = False) -> None:
        self.net_file = net_file
        self.whole = whole
        """Whether to read every record, or just enough to know the shapes."""
        self._stores: dict[object, Store] = {}

    def open(self, layer: Layer, settings: Block) -> Store:
        source = settings.one("source", "")
        key = source, layer.name, layer.type, tuple(layer.body.each("top"))
        if key not in self._stores:
            try:
                self._stores[key] = self._read(layer, settings, source)
            except (CannotCheck, OSError) as reason:
                gap = tr(
                    "what {layer} reads: {reason}; give its shape with --input {blob}=N,C,H,W",
                    layer=layer.name,
                    reason=reason,
                    blob=layer.tops[0].value,
                )
                self._stores[key] = Store(gaps=[gap])
        return self._stores[key]

    def _read(self, layer: Layer, settings: Block, source: str) -> Store:
        path = find(source, self.net_file)
        if path is None:
            raise CannotCheck(tr("its source, {source}, is not here", source=source or '""'))
        from shapedoctor.models.caffe.stores import read_store

        return read_store(path, layer, settings, self)

    @property
    def any_read(self) -> bool:
        return any(store.path for store in self._stores.values())
