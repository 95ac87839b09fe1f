"""Finding the installed plugins. Each is loaded alone, so that a broken one stops no other."""

import argparse
import importlib.metadata
import logging

import pluggy

from sparring import hooks
from sparring.registry import Commands, Registry

GROUP = "sparring"  # The entry-point group, and pluggy's name for the project.


def discover() -> Registry:
    """Register the components of all installed plugins. What failed is in `problems`."""
    registry = Registry()
    for point in sorted(importlib.metadata.entry_points(group=GROUP), key=_load_order):
        distribution = _distribution_of(point)
        try:
            plugin = point.load()
            registry.include(load_plugin(plugin, distribution))
        except (Exception, SystemExit) as error:
            logging.getLogger("sparring").debug("Loading %s failed.", point.value, exc_info=True)
            reason = f"{type(error).__name__}: {error}"
            registry.problems.append(f"{distribution} ({point.value}) is not loaded: {reason}")
    return registry


def _distribution_of(point: importlib.metadata.EntryPoint) -> str:
    return point.dist.name if point.dist else "?"


def _load_order(point: importlib.metadata.EntryPoint) -> tuple[bool, str, str]:
    """Sparring's own entry points come first, and the rest by name."""
    distribution = _distribution_of(point)
    return (distribution != "sparring", distribution, point.name)


def load_plugin(plugin: object, distribution: str) -> Registry:
    """Call one plugin's hooks, and check what they do.

    The plugin fills a registry of its own, so that one which fails half way adds nothing.

    Raises:
        pluggy.PluginValidationError: A hook is misspelt or undecorated, a command has no handler,
            or the plugin adds nothing.
    """
    manager = _checked_manager(plugin, distribution)
    registry = Registry(distribution)
    manager.hook.sparring_register(registry=registry)

    if names := _command_names(manager, plugin):
        registry.commands.append(Commands(distribution, names, manager.hook.sparring_commands))
    elif not list(registry):
        raise pluggy.PluginValidationError(plugin, "it adds no component and no command")
    return registry


def _checked_manager(plugin: object, distribution: str) -> pluggy.PluginManager:
    """A manager that holds this plugin alone."""
    manager = pluggy.PluginManager(GROUP)
    manager.add_hookspecs(hooks)
    manager.register(plugin, distribution)
    manager.check_pending()  # Raises for a hook with a misspelt name.

    for name in ("sparring_register", "sparring_commands"):
        is_decorated = bool(getattr(manager.hook, name).get_hookimpls())
        if hasattr(plugin, name) and not is_decorated:
            raise pluggy.PluginValidationError(
                plugin, f"{name} lacks the decorator @sparring.hookimpl"
            )
    return manager


def _command_names(manager: pluggy.PluginManager, plugin: object) -> tuple[str, ...]:
    """Learn which commands a plugin has, by letting it add them to a parser that is thrown away."""
    commands = argparse.ArgumentParser().add_subparsers()
    manager.hook.sparring_commands(commands=commands)

    for name, parser in commands.choices.items():
        has_handler = callable(parser.get_default("handler"))
        has_subcommands = parser._subparsers is not None
        if not has_handler and not has_subcommands:
            raise pluggy.PluginValidationError(
                plugin, f"the command {name!r} lacks set_defaults(handler=...)"
            )
    return tuple(commands.choices)


def add_plugin_commands(registry: Registry, commands: hooks.Subparsers) -> None:
    """Call each plugin's `sparring_commands`, unless it would take a name that is in use."""
    owners = dict.fromkeys(commands.choices, "sparring")
    for plugin in registry.commands:
        taken = [name for name in plugin.names if name in owners]
        if taken:
            registry.problems.append(
                f"The commands of {plugin.distribution} are left out: "
                f"{owners[taken[0]]} also has a command {taken[0]!r}."
            )
            continue
        plugin.add(commands=commands)
        owners |= dict.fromkeys(plugin.names, plugin.distribution)
