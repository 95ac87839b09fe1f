"""The two hooks that a plugin may implement. Both run at start-up, and never during training."""

import argparse
from typing import TypeAlias

import pluggy

from sparring.registry import Registry

hookspec = pluggy.HookspecMarker("sparring")

hookimpl = pluggy.HookimplMarker("sparring")
"""The decorator for a plugin's `sparring_register` and `sparring_commands`."""

Subparsers: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
"""What argparse's `add_subparsers` returns."""


@hookspec
def sparring_register(registry: Registry) -> None:
    """Register components by name, without importing their implementations.

    Args:
        registry: Has one method for each kind of component, such as `registry.trainer`.
    """


@hookspec
def sparring_commands(commands: Subparsers) -> None:
    """Add subcommands to `sparring`.

    Give each one `set_defaults(handler=function)`. That function is called with the parsed
    arguments, and may return an exit status. This hook is called more than once, so it should do
    nothing but add parsers.

    Args:
        commands: Takes a new subcommand through `add_parser`.
    """
