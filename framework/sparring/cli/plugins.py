"""`sparring plugins`: list what is installed."""

import argparse
import json
import logging

from sparring.errors import TrainerConfigError
from sparring.hooks import Subparsers
from sparring.registry import Registry


def add_parser(commands: Subparsers) -> None:
    description = "List the installed components, and the plugins that failed to load."
    parser = commands.add_parser(
        "plugins", help="list the installed components", description=description
    )
    parser.add_argument(
        "--json", action="store_true", help="print rows with kind, name and distribution"
    )
    parser.set_defaults(handler=list_plugins)


def list_plugins(arguments: argparse.Namespace) -> None:
    registry: Registry = arguments.registry
    header = ("kind", "name", "distribution")
    rows = [(component.kind, component.name, component.distribution) for component in registry]
    problems = list(registry.problems)
    for kind, name in dict.fromkeys(row[:2] for row in rows):
        try:
            registry.get(kind, name)
        except TrainerConfigError as clash:
            problems.append(str(clash))
    rows += [
        ("command", name, plugin.distribution)
        for plugin in registry.commands
        for name in plugin.names
    ]
    if arguments.json:
        print(json.dumps([dict(zip(header, row, strict=True)) for row in rows], indent=2))
    else:
        rows.insert(0, ("KIND", "NAME", "DISTRIBUTION"))
        widths = [max(len(row[column]) for row in rows) for column in (0, 1)]
        for kind, name, distribution in rows:
            print(f"{kind:{widths[0]}}  {name:{widths[1]}}  {distribution}")
    for problem in problems:
        logging.getLogger("sparring").warning("%s", problem)
