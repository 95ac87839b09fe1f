"""`sparring plugins`: list what is installed."""

import argparse
import json
import logging

from sparring.errors import TrainerConfigError
from sparring.hooks import Subparsers
from sparring.registry import Registry

COLUMNS = ("kind", "name", "distribution")


def add_parser(commands: Subparsers) -> None:
    parser = commands.add_parser(
        "plugins",
        help="list the installed components",
        description="List the installed components, and the plugins that failed to load.",
    )
    parser.add_argument(
        "--json", action="store_true", help="print rows with kind, name and distribution"
    )
    parser.set_defaults(handler=list_plugins)


def list_plugins(arguments: argparse.Namespace) -> None:
    registry: Registry = arguments.registry
    rows = [(component.kind, component.name, component.distribution) for component in registry]
    for plugin in registry.commands:
        rows += [("command", name, plugin.distribution) for name in plugin.names]

    if arguments.json:
        records = [dict(zip(COLUMNS, row, strict=True)) for row in rows]
        print(json.dumps(records, indent=2))
    else:
        _print_table([("KIND", "NAME", "DISTRIBUTION"), *rows])

    for problem in registry.problems + _clashes(registry):
        logging.getLogger("sparring").warning("%s", problem)


def _print_table(rows: list[tuple[str, str, str]]) -> None:
    kind_width = max(len(kind) for kind, _, _ in rows)
    name_width = max(len(name) for _, name, _ in rows)
    for kind, name, distribution in rows:
        print(f"{kind:{kind_width}}  {name:{name_width}}  {distribution}")


def _clashes(registry: Registry) -> list[str]:
    """One message for each name that is registered more than once."""
    messages = []
    for kind, name in sorted({(component.kind, component.name) for component in registry}):
        try:
            registry.get(kind, name)
        except TrainerConfigError as clash:
            messages.append(str(clash))
    return messages
