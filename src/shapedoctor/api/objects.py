"""Recognises live objects and named Python code, without importing any framework itself."""

import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from traceback import walk_tb
from typing import Any

from shapedoctor.core.errors import CannotCheck
from shapedoctor.core.language import tr
from shapedoctor.core.targets import Kind, Target
from shapedoctor.core.usercode import Recipe, prints_to_stderr

# Keras comes first: on the torch backend, its layers are torch modules too.
_MODEL_PACKAGES = {"keras.": Kind.KERAS, "torch.nn.": Kind.TORCH, "paddle.nn.": Kind.PADDLE}
_MODEL_BASES = {"Layer", "Module"}


def recognise_object(value: Any) -> Target:
    if inspect.isclass(value) or inspect.isroutine(value):
        try:
            with prints_to_stderr():
                value = value()
        except TypeError as error:
            message = tr("cannot call {name}: {error}", name=value.__name__, error=error)
            raise CannotCheck(message) from error
    value = _unwrapped(value)
    name = type(value).__name__
    return Target(_model_kind(type(value)) or _data_kind(value, name), name, value=value)


def recognise_recipe(recipe: Recipe) -> Target:
    with recipe.reporting_failure():
        try:
            found = recipe.find()
            kind = _model_kind(found if inspect.isclass(found) else type(found))
            value = None if kind else _made(recipe, found)
        except Exception as error:
            # A model that fails while it is built is its tracer's to diagnose.
            if not (kind := _model_being_built(error)):
                raise
    if kind := kind or _model_kind(type(value)):
        return Target(kind, str(recipe), recipe=recipe)
    return Target(_data_kind(value, str(recipe)), str(recipe), recipe=recipe, value=value)


def _made(recipe: Recipe, found: Any) -> Any:
    """What the user's function returns, without spending memory on a model's weights."""
    if "torch" not in sys.modules or "keras" in sys.modules:
        return recipe.make(found)
    with _weights_withheld() as withheld:
        try:
            value = recipe.make(found)
            if not withheld or _model_kind(type(value)):
                return value
        except Exception:
            if not withheld:
                raise
    return recipe.make(found)  # It needs real weights.


@contextmanager
def _weights_withheld() -> Iterator[list[str]]:
    torch = sys.modules["torch"]
    names = []

    def withhold(module: Any, name: str, weight: Any) -> Any:
        with suppress(ValueError):  # Lazy modules have no weights yet.
            names.append(name)
            return torch.nn.Parameter(weight.to("meta"), weight.requires_grad)

    with torch.nn.modules.module.register_module_parameter_registration_hook(withhold):
        yield names


def _unwrapped(value: Any) -> Any:
    """`paddle.Model` only wraps a network."""
    return value.network if type(value).__module__ == "paddle.hapi.model" else value


def _model_kind(cls: type) -> Kind | None:
    homes = [base.__module__ for base in cls.__mro__ if base.__name__ in _MODEL_BASES]
    matches = (k for p, k in _MODEL_PACKAGES.items() if any(h.startswith(p) for h in homes))
    return next(matches, None)


def _model_being_built(error: Exception) -> Kind | None:
    for frame, _ in walk_tb(error.__traceback__):
        if kind := _model_kind(type(frame.f_locals.get("self"))):
            return kind
        if frame.f_globals.get("__name__", "").startswith("keras."):  # It hides its own frames.
            return Kind.KERAS
    return None


def _data_kind(value: Any, name: str) -> Kind:
    readable = hasattr(value, "__getitem__") or hasattr(value, "__iter__")
    if not readable or isinstance(value, str | bytes):
        message = tr(
            "{name} is of type {type}, which is no dataset, loader or model",
            name=name,
            type=type(value).__name__,
        )
        raise CannotCheck(message)
    if isinstance(value, Mapping) and any(isinstance(key, str) for key in value):
        keys = ", ".join(map(str, list(value)[:5]))
        raise CannotCheck(
            tr("{name} is a mapping ({keys}); check one of its values", name=name, keys=keys)
        )
    return Kind.DATASET
