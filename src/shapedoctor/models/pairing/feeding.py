"""Tries the model on each shape of input that the data holds."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from math import prod

from shapedoctor.core.findings import Cause, Detail, Finding, Fix
from shapedoctor.core.language import tr, trn
from shapedoctor.core.options import Options
from shapedoctor.core.progress import progress
from shapedoctor.core.wording import few, shape_text
from shapedoctor.data.census import Positions
from shapedoctor.data.signature import signature_text
from shapedoctor.models.diagnosis import diagnose
from shapedoctor.models.graph import Graph
from shapedoctor.models.pairing.batches import Batch, Batcher, Fed, declared_inputs
from shapedoctor.models.pairing.samples import Samples

MOST_SHAPES = 256
"""Different input shapes that are traced; the smallest and the largest are always among them."""


@dataclass(frozen=True)
class Trial:
    batch: Batch
    positions: Positions
    graph: Graph


@dataclass(frozen=True)
class Feeder:
    load: Callable[[Options], Fed]
    options: Options
    samples: Samples
    model: Fed
    """With no input of its own."""
    _loaded: dict[object, Fed] = field(default_factory=dict)

    def fed(self, batch: Batch) -> Fed:
        if batch.inputs not in self._loaded:
            self._loaded[batch.inputs] = self.load(replace(self.options, inputs=batch.shapes))
        return _typed(self._loaded[batch.inputs], batch)

    def trials(self, unchecked: list[str]) -> list[Trial]:
        """Commonest first."""
        batches, name = self._batches(unchecked), self.samples.source.name
        inputs = list(dict.fromkeys(batch.inputs for batch in batches))
        if len(inputs) > MOST_SHAPES:
            left = len(inputs) - MOST_SHAPES
            unchecked.append(tr("the {left} rarest input shapes in {name}", left=left, name=name))
            by_size = sorted(inputs, key=lambda fed: sum(prod(column.shape) for _, column in fed))
            inputs = list(dict.fromkeys([inputs[0], by_size[0], by_size[-1], *inputs]))[
                :MOST_SHAPES
            ]
        graphs = {}
        with progress(self.model.name, len(inputs), tr("shapes")) as advance:
            for fed in inputs:
                graphs[fed] = self._traced(Batch(fed, ()))
                advance(1)
        return [Trial(b, at, graphs[b.inputs]) for b, at in batches.items() if b.inputs in graphs]

    def refusals(self, trials: list[Trial]) -> Iterator[Finding]:
        """One finding for each layer that refuses some of the samples."""
        groups = defaultdict(list)
        for trial in trials:
            for fault in trial.graph.errors[:1]:
                groups[fault.code, fault.node.name].append(trial)
        taken = next(trial.batch.inputs[0][1] for trial in trials if not trial.graph.errors)
        for refused in groups.values():
            fault = refused[0].graph.errors[0]
            positions = self.samples.members(Positions.union(t.positions for t in refused))
            shapes = list(dict.fromkeys(t.batch.inputs[0][1].shape for t in refused))
            message = trn(
                "{model} cannot take {count} sample of {name}: {fault}",
                "{model} cannot take {count} samples of {name}: {fault}",
                len(positions),
                model=self.model.name,
                name=self.samples.source.name,
                fault=fault.message,
            )
            why = tr(
                "{field} is {shapes} in these samples, and the model takes {taken}",
                field=taken.name,
                shapes=few([shape_text(shape[1:]) for shape in shapes]),
                taken=shape_text(taken.shape[1:]),
            )
            at = replace(fault.at or fault.node.at, layer=fault.node.name)
            finding = Finding(
                fault.code, message, at, shapes=(shapes[0], taken.shape), cause=(Cause(why),)
            )
            yield self.samples.blaming(finding, positions)

    def last_batch(self, batch: Batch) -> Iterator[Finding]:
        """What is left over at the end of an epoch makes a smaller batch."""
        size, total = self.samples.batch_size, self.samples.census.seen
        if not size or not total % size or self.samples.drop_last or self.samples.batched:
            return
        left = total % size
        inputs = tuple((k, c._replace(shape=(left, *c.shape[1:]))) for k, c in batch.inputs)
        if not self._traced(Batch(inputs, ())).errors:
            return
        why = tr(
            "{total:,} samples in batches of {size} leave a last batch of {left}",
            total=total,
            size=size,
            left=left,
        )
        cost = trn("{count} sample is left out", "{count} samples are left out", left)
        title, code = tr("drop the last batch"), "DataLoader(…, drop_last=True)"
        drop = Fix(title, total > size, costs=(cost,), code=code)  # Full batches have been traced.
        for finding in diagnose([self.fed(Batch(inputs, ()))]).errors[:1]:
            edits = [fix for fix in finding.fixes if fix.edits and finding.family != "batch-of-one"]
            causes = Cause(why), *finding.cause
            yield replace(finding, cause=causes, fixes=(*edits, drop), step=total // size + 1)

    def wrong_dtypes(self, trials: list[Trial]) -> Iterator[Finding]:
        """A model that declares an input's dtype takes no other."""
        declared, groups = declared_inputs(self.model), defaultdict(list)
        for trial in trials:
            for key, column in trial.batch.inputs:
                name = list(declared)[int(key)] if declared and key.isdecimal() else key
                wanted = declared[name][1] if declared else None
                if wanted and column.dtype not in (None, wanted):
                    groups[name, wanted, column.name, column.dtype].append(trial.positions)
        for (name, wanted, source, found), positions in groups.items():
            message = tr(
                "{name} is declared {wanted} but {field} is {found}",
                name=name,
                wanted=wanted,
                field=source,
                found=found,
            )
            fix = Fix(tr("convert {field} to {dtype}", field=source, dtype=wanted))
            finding = Finding(
                "input/dtype", message, trials[0].graph.inputs[name].node.at, fixes=(fix,)
            )
            yield self.samples.blaming(finding, self.samples.members(Positions.union(positions)))

    def origin(self, batch: Batch) -> Detail:
        fields = ", ".join(f"{c.name} ({shape_text(c.shape)})" for _, c in batch.inputs)
        name = self.samples.source.name
        return Detail(
            tr("The model was fed batches of {fields} from {name}.", fields=fields, name=name)
        )

    def _traced(self, batch: Batch) -> Graph:
        """One model, loaded for the commonest batch, is tried on all."""
        model = next(iter(self._loaded.values()), None) or self.fed(batch)
        return _typed(model, batch).trace(batch.shapes)

    def _batches(self, unchecked: list[str]) -> dict[Batch, Positions]:
        samples, groups = self.samples, defaultdict(list)
        batcher = Batcher.of(self.model, samples.batch_size, samples.batched)
        for whole in samples.census.counts():
            if batch := batcher.batch(whole):
                groups[batch].append(samples.census.signatures[whole])
        if not groups:
            gap = tr(
                "{model} against {name}: it takes {required} arrays, and samples are {found}",
                model=self.model.name,
                name=samples.source.name,
                required=batcher.required,
                found=few([*map(signature_text, samples.census.counts())], 1) or "?",
            )
            unchecked.append(gap)
        return {batch: Positions.union(positions) for batch, positions in groups.items()}


def _typed(model: Fed, batch: Batch) -> Fed:
    if hasattr(model, "dtypes"):
        model.dtypes = {key: column.dtype for key, column in batch.inputs if column.dtype}
    return model
