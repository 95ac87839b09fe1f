"""`sparring validate`: check a config without building anything."""

import argparse
import json
import logging

from sparring.cli.options import add_set_option
from sparring.config import RunConfig, load_config, missing_files, to_plain
from sparring.errors import TrainerConfigError
from sparring.hooks import Subparsers
from sparring.registry import Registry

log = logging.getLogger("sparring")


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
    from sparring.config.footprint import require_memory

    config = load_config(arguments.config, arguments.registry, arguments.set)
    require_memory(config)

    # These stop training, but the config may be meant for another machine.
    for message in missing_files(config):
        log.warning("%s: %s Training needs it.", arguments.config, message)
    if config.environment is None and config.needs_environment:
        _say_if_unity_is_missing(arguments.registry)

    if arguments.json:
        print(json.dumps(to_plain(config), indent=2))
    else:
        print(f"{arguments.config} is valid: {_describe_trainers(config)}.")


def _say_if_unity_is_missing(registry: Registry) -> None:
    try:
        registry.get("environment", "unity")
    except TrainerConfigError as error:
        log.info("Without an `environment` section, training needs Unity, but there is %s", error)


def _describe_trainers(config: RunConfig) -> str:
    """Such as "ppo with self-play for striker, sac for any other behavior"."""
    entries = dict(config.behaviors)
    if config.default_settings:
        label = "any other behavior" if config.behaviors else "every behavior"
        entries[label] = config.default_settings

    descriptions = []
    for name, settings in entries.items():
        self_play = " with self-play" if settings.self_play else ""
        descriptions.append(f"{settings.trainer_type}{self_play} for {name}")
    return ", ".join(descriptions)
