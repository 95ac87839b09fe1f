"""The two hooks that a plugin may implement. Neither is on the per-step path."""

import argparse
from typing import TypeAlias

import pluggy

from sparring.registry import Registry

hookspec = pluggy.HookspecMarker("sparring")
hookimpl = pluggy.HookimplMarker("sparring")

Subparsers: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


@hookspec
def sparring_register(registry: Registry) -> None:
    """Register components by name, without importing their implementations."""


@hookspec
def sparring_commands(commands: Subparsers) -> None:
    """Add subcommands. Give each `set_defaults(handler=function)`; the function takes the parsed arguments."""
