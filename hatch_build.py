"""Builds the parts of the wheel that are not Python."""

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileHook(BuildHookInterface):
    pass
