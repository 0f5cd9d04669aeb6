"""A built model's layers and weights by name, and where in the source each was made."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from inspect import getattr_static
from itertools import takewhile
from typing import Any

from shapedoctor.core.findings import Location
from shapedoctor.models.traced.framework import Framework, is_stock
from shapedoctor.models.traced.origins import Link, Site, declared_size
from shapedoctor.models.traced.sources import Sources
from shapedoctor.models.traced.stacks import Stack, birth_of, users_line


class Layout:
    def __init__(
        self,
        framework: Framework,
        model: Any,
        sources: Sources,
        home: Location,
        twin: Callable[[], Any] = lambda: None,
    ) -> None:
        """`twin` makes a model like this one while it is watched, for one that was not."""
        self.framework = framework
        self.model = model
        self.sources = sources
        self.home = home
        self._twin = twin
        self.layers = dict(framework.named_layers(model))
        self.names = {id(layer): name for name, layer in self.layers.items()}
        held = [*model.named_parameters(), *model.named_buffers()]
        self.weights = {id(weight): name for name, weight in held}
        floats = (dtype for _, weight in held if "float" in (dtype := framework.dtype(weight)))
        self.dtype = next(floats, "float32")

    def is_leaf(self, layer: Any) -> bool:
        """Whether to record the layer as one call, and not the calls that it makes."""
        if not is_stock(
            self.framework, getattr_static(type(layer), "forward")
        ) or "forward" in vars(layer):
            return False
        return not any(True for _ in layer.children()) or bool(self.framework.settings(layer))

    def birth(self, name: str | None) -> Stack:
        return birth_of(self.layers.get(name or "")) or birth_of(self._twins.get(name or ""))

    def made_at(self, layer: Any, name: str | None) -> Location:
        at = users_line(birth_of(layer), name)
        return at if at.file else replace(self.home, layer=name)

    def site(self, layer: Any, name: str, index: int | None) -> object:
        """Looked up only when asked for: most knobs never are."""
        return partial(self._argument, layer, name, index)

    def weight_site(self, name: str, axis: int) -> Link | None:
        owner, _, attribute = name.rpartition(".")
        return declared_size(self.sources, self.birth(owner), attribute, axis)

    @cached_property
    def _twins(self) -> dict[str, Any]:
        twin = self._twin()
        return {} if twin is None else dict(self.framework.named_layers(twin))

    def _argument(self, layer: Any, name: str, index: int | None) -> Site | None:
        known = id(layer) in self.names
        birth = self.birth(self.names[id(layer)]) if known else birth_of(layer)
        package = f"{self.framework.name}.nn."
        inside = takewhile(lambda frame: frame.globals["__name__"].startswith(package), birth)
        # The outermost constructor of this very layer that names the parameter.
        own = [
            depth
            for depth, frame in enumerate(inside)
            if frame.owner == birth[0].owner and frame.takes(name)
        ]
        return Site.of_parameter(birth[own[-1] :], name, index) if own else None
