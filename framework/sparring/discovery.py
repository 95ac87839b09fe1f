"""Finding installed plugins. Each is loaded alone, so that a broken one stops no other."""

import argparse
import importlib.metadata
import logging

import pluggy

from sparring import hooks
from sparring.registry import Commands, Registry

GROUP = "sparring"


def discover() -> Registry:
    """The components of all installed plugins. What went wrong on the way is in `problems`."""
    registry = Registry()
    found = [
        (point.dist.name if point.dist else "?", point)
        for point in importlib.metadata.entry_points(group=GROUP)
    ]
    for distribution, point in sorted(
        found, key=lambda pair: (pair[0] != "sparring", pair[0], pair[1].name)
    ):
        try:
            registry.include(load_plugin(point.load(), distribution))
        except (Exception, SystemExit) as error:
            logging.getLogger("sparring").debug("Loading %s failed.", point.value, exc_info=True)
            registry.problems.append(
                f"{distribution} ({point.value}) is not loaded: {type(error).__name__}: {error}"
            )
    return registry


def load_plugin(plugin: object, distribution: str) -> Registry:
    """What one plugin adds, in a registry of its own, so that one that fails half way adds nothing."""
    manager = pluggy.PluginManager(GROUP)
    manager.add_hookspecs(hooks)
    manager.register(plugin, distribution)
    manager.check_pending()  # Raises for a hook with a misspelt name.
    for name in ("sparring_register", "sparring_commands"):
        if hasattr(plugin, name) and not getattr(manager.hook, name).get_hookimpls():
            raise pluggy.PluginValidationError(
                plugin, f"{name} lacks the decorator @sparring.hookimpl"
            )
    registry = Registry(distribution)
    manager.hook.sparring_register(registry=registry)
    rehearsal = argparse.ArgumentParser().add_subparsers()
    manager.hook.sparring_commands(commands=rehearsal)
    for name, parser in rehearsal.choices.items():
        if not callable(parser.get_default("handler")) and parser._subparsers is None:
            raise pluggy.PluginValidationError(
                plugin, f"the command {name!r} lacks set_defaults(handler=...)"
            )
    if rehearsal.choices:
        registry.commands.append(
            Commands(distribution, tuple(rehearsal.choices), manager.hook.sparring_commands)
        )
    elif not list(registry):
        raise pluggy.PluginValidationError(plugin, "it adds no component and no command")
    return registry


def add_plugin_commands(registry: Registry, commands: hooks.Subparsers) -> None:
    """Call each plugin's `sparring_commands`, unless it would take a name that is in use."""
    owners = dict.fromkeys(commands.choices, "sparring")
    for plugin in registry.commands:
        if taken := [name for name in plugin.names if name in owners]:
            clash = f"{owners[taken[0]]} also has a command {taken[0]!r}"
            registry.problems.append(
                f"The commands of {plugin.distribution} are left out: {clash}."
            )
        else:
            plugin.add(commands=commands)
            owners |= dict.fromkeys(plugin.names, plugin.distribution)
