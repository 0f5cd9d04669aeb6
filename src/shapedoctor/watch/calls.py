"""Reads a stack: the user's line, the modules that are running, and what each was given."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from traceback import walk_stack
from types import FrameType
from typing import Any

from shapedoctor.core.findings import Location
from shapedoctor.core.frames import is_user_file, shown
from shapedoctor.core.targets import Kind

Frames = Sequence[tuple[FrameType, int]]
"""Each with its line, outermost first."""


@dataclass(frozen=True)
class Framework:
    kind: Kind
    home: str
    base: str
    """The class, in `home`, that every module derives from."""
    arguments: str
    """The variable in which the framework's `__call__` holds the positional arguments."""
    members: Callable[[Any], Iterable[tuple[str, Any]]]


# Keras comes first, since under the torch backend its layers are PyTorch modules too.
_FRAMEWORKS = (
    Framework(
        Kind.KERAS,
        "keras",
        "Layer",
        "args",
        lambda root: ((layer.name, layer) for layer in root._flatten_layers()),
    ),
    Framework(Kind.TORCH, "torch.nn", "Module", "args", lambda root: root.named_modules()),
    Framework(Kind.PADDLE, "paddle.nn", "Layer", "inputs", lambda root: root.named_sublayers()),
)
_ENTRIES = {"__call__", "_call_impl"}


@dataclass(frozen=True)
class Call:
    module: Any
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    framework: Framework

    def name_within(self, root: "Call") -> str:
        """`features.3`, or the class's name for the root itself."""
        members = root.framework.members(root.module)
        path = next((name for name, member in members if member is self.module), "")
        return path or type(self.module).__name__


def calls_in(frames: Frames) -> list[Call]:
    """Outermost first."""
    calls: list[Call] = []
    for frame, _ in frames:
        if frame.f_code.co_name not in _ENTRIES:
            continue
        names = frame.f_locals
        module = names.get("self")
        framework = framework_of(module)
        if framework is None or (calls and calls[-1].module is module):
            continue
        if framework.arguments in names:
            arguments = tuple(names[framework.arguments])
            calls.append(Call(module, arguments, dict(names.get("kwargs", {})), framework))
    return calls


def framework_of(module: object) -> Framework | None:
    for framework in _FRAMEWORKS:
        if isinstance(module, getattr(sys.modules.get(framework.home), framework.base, ())):
            return framework
    return None


def users_frame(frames: Frames) -> tuple[FrameType | None, Location]:
    """The innermost frame that is in the user's own code."""
    for frame, line in reversed(frames):
        if is_user_file(file := frame.f_code.co_filename):
            return frame, Location(shown(file), line)
    return None, Location()


def current_frames() -> Frames:
    """Those of the script, without the command that started it."""
    frames = []
    for frame, line in walk_stack(sys._getframe(1)):
        if frame.f_globals.get("__name__") == "shapedoctor.watch.script":
            break
        frames.append((frame, line))
    return frames[::-1]


def users_line_now() -> Location:
    return users_frame(current_frames())[1]
