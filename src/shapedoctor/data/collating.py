"""Whether samples can share a batch: by rule for a stock collate function, else by asking it."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

from shapedoctor.core.findings import Sample
from shapedoctor.core.options import Options
from shapedoctor.data.census import Census, Fault
from shapedoctor.data.scan import scan
from shapedoctor.data.signature import ARRAYS, Signature, children, signature
from shapedoctor.data.sources import DatasetSource, Held, Replay, StreamSource

_NUMERIC = (*ARRAYS, "number", "list")


def collates(batch: Sequence[Signature], framework: str) -> bool:
    """PyTorch's and Paddle's stock functions both choose their rule by the batch's first sample."""
    kind, shape, dtype = batch[0]
    kinds = {whole[0] for whole in batch}
    if kind == "text" or (kind == "list" and dtype == "str" and kinds == {"list"}):
        return kind == "text" or all(whole[1] == shape for whole in batch)
    if kind in ("dict", "sequence"):
        parts = [dict(children(whole)) for whole in batch]
        if kinds != {kind} or (kind == "sequence" and len(set(map(len, parts))) > 1):
            return False
        return all(
            all(key in other for other in parts) and collates([p[key] for p in parts], framework)
            for key in parts[0]
        )
    if not kinds.issubset(_NUMERIC) or any(whole[1] != shape for whole in batch):
        return False
    dtypes = {whole[2] for whole in batch}
    if kind == framework:
        return kinds == {kind} and (framework == "torch" or len(dtypes) == 1)
    return kind not in ("torch", "paddle") and not dtypes & {"str", "object"}


@dataclass(frozen=True)
class Judge:
    """Runs the user's collate function in a worker, where it too may raise, hang or crash."""

    source: DatasetSource
    collate: Held
    options: Options
    unchecked: list[str]
    scan_seconds: float

    def __call__(self, batches: Sequence[Sequence[int]]) -> list[Signature | Fault | None]:
        """Each batch's collated signature, or its fault; None if it was not reached."""
        options = replace(self.options, scheduler=None)
        reader: DatasetSource | Replay = self.source
        if isinstance(self.source, StreamSource):
            reader = Replay(self.source.held, {index for batch in batches for index in batch})
            # The stream is read anew up to each sample, which can take as long as its scan did.
            options = replace(options, workers=1, timeout=options.timeout + 2 * self.scan_seconds)
        census = scan(_Trials("collate_fn", reader, self.collate, batches), options)
        self.unchecked.extend(census.unchecked)
        made = {at: whole for whole, where in census.signatures.items() for at in where}
        failed = {at: fault for fault, where in census.faults.items() for at in where}
        return [failed.get(at) or made.get(at) for at in range(len(batches))]


@dataclass
class _Trials:
    name: str
    reader: DatasetSource | Replay
    collate: Held
    batches: Sequence[Sequence[int]]

    def __len__(self) -> int:
        return len(self.batches)

    def sample(self, index: int) -> Sample:
        return index

    def examine(self, index: int, census: Census) -> None:
        # Copies, because a collate function may change its samples, and one may appear twice.
        samples = [_copy(self.reader.fetch(position)) for position in self.batches[index]]
        census.count(index, signature(self.collate.value(samples)))


def _copy(sample: object) -> object:
    try:
        return deepcopy(sample)
    except Exception:  # Such as a tensor inside an autograd graph.
        return sample
