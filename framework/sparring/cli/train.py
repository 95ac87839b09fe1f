"""`sparring train`: build a config from the file and the flags, and train it."""

import argparse
import logging
import os
import traceback
from pathlib import Path
from typing import Any

import attrs

from sparring.cli.options import add_set_option
from sparring.cli.train_flags import RUN_FLAGS, UNITY_FLAGS
from sparring.config import RunConfig, TrainerSettings, load_config, require_files
from sparring.config.loading import resumed_run
from sparring.errors import SparringError, TrainerConfigError
from sparring.hooks import Subparsers

log = logging.getLogger("sparring")

TRACEBACK = "traceback.txt"  # In the run's folder.


def add_parser(commands: Subparsers) -> None:
    parser = commands.add_parser(
        "train",
        help="train the behaviors of a config",
        usage="%(prog)s [CONFIG] [options]",
        description="Train into RESULTS_DIR/RUN_ID. A flag beats --set, which beats the file.",
    )
    parser.add_argument(
        "config", metavar="CONFIG", nargs="?", help="a YAML file (default: PPO on Unity)"
    )
    add_set_option(parser)
    for flag in RUN_FLAGS:
        flag.add_to(parser)

    unity = parser.add_argument_group("options for Unity environments")
    for flag in UNITY_FLAGS:
        flag.add_to(unity)
    unity.add_argument(
        "--env-args", nargs=argparse.REMAINDER, help="the rest of the line goes to the player"
    )

    parser.add_argument(
        "--deterministic", action="store_true", help="always take the likeliest action"
    )
    parser.add_argument(
        "--torch", "--tensorflow", dest="framework", action="store_true", help=argparse.SUPPRESS
    )
    parser.set_defaults(handler=train)


def train(arguments: argparse.Namespace) -> None:
    # Under torchrun every rank runs this command, and only rank 0 should speak.
    is_other_rank = "WORLD_SIZE" in os.environ and os.environ.get("RANK", "0") != "0"
    if is_other_rank and not arguments.debug:
        log.setLevel(logging.ERROR)

    config = read_arguments(arguments)
    require_files(config)  # Before the seconds that importing torch takes.
    if config.debug:
        log.setLevel(logging.DEBUG)

    from sparring.running import run_training
    from sparring.running.faults import describe_fault, outcome_of

    try:
        run_training(config, arguments.registry)
    except KeyboardInterrupt:
        raise
    except BaseException as fault:
        outcome = outcome_of(fault)
        if outcome is None:
            raise
        options = config.checkpoint_settings
        where = _keep_traceback(options.results_dir / options.run_id / TRACEBACK)
        raise SparringError(f"{describe_fault(fault)}\n{outcome}\n{where}") from fault


def _keep_traceback(path: Path) -> str:
    """Write down the fault that is being handled, which may take hours to come again."""
    try:
        path.write_text(traceback.format_exc(), encoding="utf-8")
    except OSError:
        return "--debug shows the traceback."
    return f"The traceback is in {path}."


def read_arguments(arguments: argparse.Namespace) -> RunConfig:
    """The config that the file, `--set` and the flags give together."""
    overrides = [*arguments.set, *_flag_overrides(arguments)]
    try:
        config = load_config(arguments.config, arguments.registry, overrides)
    except TrainerConfigError:
        # If the cause is a plugin that has been removed, the run to be resumed knows its name.
        if run := resumed_run(arguments.config, arguments.registry, overrides):
            from sparring.training.restore import require_plugins_of_run

            require_plugins_of_run(run, arguments.registry)
        raise

    if arguments.framework:
        log.warning("--torch and --tensorflow have no effect: PyTorch is the only framework.")
    if arguments.deterministic:
        return _all_deterministic(config)
    return config


def _flag_overrides(arguments: argparse.Namespace) -> list[tuple[str, dict[str, Any]]]:
    """An override for each flag that was given, under the flag's name so that errors blame it."""
    overrides = []
    for flag in RUN_FLAGS + UNITY_FLAGS:
        value = getattr(arguments, flag.key)
        if value is not None:
            overrides.append((flag.name, {flag.key: value}))
    if arguments.env_args is not None:
        overrides.append(("--env-args", {"env_settings.env_args": arguments.env_args}))
    if arguments.debug:
        overrides.append(("--debug", {"debug": True}))
    return overrides


def _all_deterministic(config: RunConfig) -> RunConfig:
    defaults = config.default_settings
    if defaults is not None:
        defaults = _deterministic(defaults)
    behaviors = {name: _deterministic(settings) for name, settings in config.behaviors.items()}
    return attrs.evolve(config, default_settings=defaults, behaviors=behaviors)


def _deterministic(settings: TrainerSettings) -> TrainerSettings:
    network = attrs.evolve(settings.network_settings, deterministic=True)
    return attrs.evolve(settings, network_settings=network)
