"""Finds, before training, a last batch of one sample that PyTorch's BatchNorm will refuse."""

import gc
import sys
from collections.abc import Iterator, Mapping
from traceback import walk_tb
from typing import Any

from shapedoctor.core.findings import Finding, Fix, Location
from shapedoctor.core.frames import user_line
from shapedoctor.core.language import tr
from shapedoctor.core.report import Report
from shapedoctor.data.randomness import kept_random_state
from shapedoctor.watch.calls import calls_in
from shapedoctor.watch.operands import shape_of


def check_last_batch(loader: Any, name: str, at: Location) -> Report:
    """Gives one real sample to each model in memory that has a BatchNorm in training mode."""
    if not _ends_with_one(loader):
        return Report()
    report = Report()
    for model in _models():
        try:
            with kept_random_state():
                batch = loader.collate_fn([loader.dataset[0]])
                refusal = _refusal(model, batch)
        except Exception:
            gap = tr(
                "whether {model} takes the last batch of {name}, which has one sample: "
                "it is not called with a batch's fields alone",
                model=type(model).__name__,
                name=name,
            )
            report.unchecked.append(gap)
        else:
            if refusal is not None:
                return Report([_finding(refusal, name, len(loader), at)])
    return report


def _ends_with_one(loader: Any) -> bool:
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(loader, torch.utils.data.DataLoader):
        return False
    batches = loader.batch_sampler
    is_stream = isinstance(loader.dataset, torch.utils.data.IterableDataset)
    if is_stream or type(batches) is not torch.utils.data.BatchSampler:
        return False
    size = batches.batch_size
    return bool(size == 1 or (not batches.drop_last and len(batches.sampler) % size == 1))


def _models() -> list[Any]:
    nn = sys.modules["torch"].nn
    modules = [found for found in gc.get_objects() if issubclass(type(found), nn.Module)]
    parts = {id(child) for module in modules for child in module.children()}
    norm = nn.modules.batchnorm._BatchNorm
    return [
        module
        for module in modules
        if id(module) not in parts
        and any(isinstance(part, norm) and part.training for part in module.modules())
    ]


def _refusal(model: Any, batch: Any) -> ValueError | None:
    """BatchNorm's error; None if the model runs. Raises if no way of calling it works."""
    failure: Exception = TypeError()
    torch = sys.modules["torch"]
    if isinstance(model, torch.nn.parallel.DistributedDataParallel):
        model = model.module  # The wrapper would wait for the other ranks.
    for arguments, keywords in _ways_to_call(model, batch):
        try:
            with torch.no_grad():
                model(*arguments, **keywords)
        except Exception as error:
            if isinstance(error, ValueError) and "more than 1 value per channel" in str(error):
                return error
            failure = error
        else:
            return None
    raise failure


def _ways_to_call(model: Any, batch: Any) -> Iterator[tuple[list[Any], dict[str, Any]]]:
    """The leading fields; all of them by name; then the first, flattened as scripts often do."""
    torch = sys.modules["torch"]
    like = next(model.parameters(), torch.zeros(0))
    if not isinstance(batch, Mapping):
        batch = dict(enumerate(batch if isinstance(batch, list | tuple) else [batch]))
    named = {key: value.to(like.device) for key, value in batch.items() if torch.is_tensor(value)}
    tensors = list(named.values())
    for count in range(1, len(tensors) + 1):
        yield tensors[:count], {}
    yield [], named
    yield [named], {}
    for first in tensors[:1]:
        yield [first.to(like.dtype)], {}
        yield [first.to(like.dtype).reshape(1, -1)], {}


def _finding(error: ValueError, name: str, steps: int, loop: Location) -> Finding:
    calls = calls_in(list(walk_tb(error.__traceback__)))
    layer, shape = calls[-1].name_within(calls[0]), shape_of(calls[-1].arguments[0]) or ()
    line = user_line(error) if user_line(error).file else loop
    return Finding(
        code="batch-of-one",
        message=tr(
            "step {step} of {name} has one sample, and {type} ({layer}) cannot train on one",
            step=f"{steps:,}",
            name=name,
            type=type(calls[-1].module).__name__,
            layer=layer,
        ),
        at=Location(line.file, line.line, layer),
        shapes=(shape,),
        fixes=(Fix(tr("give the loader drop_last=True, and a batch size above 1")),),
        step=steps,
    )
