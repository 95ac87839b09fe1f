"""`sparring validate`: check a config without building anything."""

import argparse
import json
import logging

from sparring.cli.train import add_set_option
from sparring.config import load_config, missing_files, to_plain
from sparring.errors import TrainerConfigError
from sparring.hooks import Subparsers


def add_parser(commands: Subparsers) -> None:
    parser = commands.add_parser(
        "validate", help="check a config", description="Check a config without training."
    )
    parser.add_argument("config", metavar="CONFIG", help="a YAML file")
    parser.add_argument(
        "--json", action="store_true", help="print every resolved value, in the config's own layout"
    )
    add_set_option(parser)
    parser.set_defaults(handler=validate)


def validate(arguments: argparse.Namespace) -> None:
    log = logging.getLogger("sparring")
    config = load_config(arguments.config, arguments.registry, arguments.set)
    for message in missing_files(config):
        log.warning("%s: %s Training needs it.", arguments.config, message)
    if config.environment is None and config.needs_environment:
        try:
            arguments.registry.get("environment", "unity")
        except TrainerConfigError as error:
            log.info(
                "Without an `environment` section, training needs Unity, but there is %s", error
            )
    if arguments.json:
        print(json.dumps(to_plain(config), indent=2))
        return
    entries = {
        **config.behaviors,
        "any other behavior" if config.behaviors else "every behavior": config.default_settings,
    }
    trainers = [
        f"{settings.trainer_type}{' with self-play' if settings.self_play else ''} for {name}"
        for name, settings in entries.items()
        if settings
    ]
    print(f"{arguments.config} is valid: {', '.join(trainers)}.")
