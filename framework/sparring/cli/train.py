"""`sparring train`, with the flags of `mlagents-learn`."""

import argparse
import logging
import os
from typing import Any

import attrs

from sparring.config import RunConfig, TrainerSettings, load_config, require_files
from sparring.config.loading import resumed_run
from sparring.errors import TrainerConfigError
from sparring.hooks import Subparsers

# Flag, key, the name of its value (None for a switch) and help. The config's reader checks the values.
RUN_FLAGS = (
    (
        "--run-id",
        "checkpoint_settings.run_id",
        "NAME",
        "the run's folder in the results folder (default: ppo)",
    ),
    (
        "--results-dir",
        "checkpoint_settings.results_dir",
        "DIR",
        "where runs are kept (default: results)",
    ),
    (
        "--seed",
        "env_settings.seed",
        "N",
        "the same seed gives the same weights (default: drawn at random)",
    ),
    ("--resume", "checkpoint_settings.resume", None, "continue the run from its last checkpoint"),
    ("--force", "checkpoint_settings.force", None, "replace the run if it exists"),
    (
        "--initialize-from",
        "checkpoint_settings.initialize_from",
        "RUN_ID",
        "start from another run's weights",
    ),
    (
        "--initialize-partial",
        "checkpoint_settings.initialize_partial",
        None,
        "take the weights that fit, list the rest",
    ),
    ("--inference", "checkpoint_settings.inference", None, "play without learning"),
    (
        "--torch-device",
        "torch_settings.device",
        "DEVICE",
        "cpu, cuda, cuda:1, ... (default: cuda if available)",
    ),
    ("--load", "checkpoint_settings.load_model", None, argparse.SUPPRESS),
    ("--train", "checkpoint_settings.train_model", None, argparse.SUPPRESS),
)
UNITY_FLAGS = (
    (
        "--env",
        "env_settings.env_path",
        "PATH",
        "the player to launch (default: wait for the Editor)",
    ),
    (
        "--base-port",
        "env_settings.base_port",
        "PORT",
        "player i uses this port plus i (default: 5005)",
    ),
    ("--num-envs", "env_settings.num_envs", "N", "players to launch (default: 1)"),
    ("--num-areas", "env_settings.num_areas", "N", "training areas in each player (default: 1)"),
    (
        "--timeout-wait",
        "env_settings.timeout_wait",
        "SECONDS",
        "how long to wait for Unity (default: 60)",
    ),
    (
        "--max-lifetime-restarts",
        "env_settings.max_lifetime_restarts",
        "N",
        "restarts of one player (default: 10)",
    ),
    (
        "--restarts-rate-limit-n",
        "env_settings.restarts_rate_limit_n",
        "N",
        "restarts in one period (default: 1)",
    ),
    (
        "--restarts-rate-limit-period-s",
        "env_settings.restarts_rate_limit_period_s",
        "SECONDS",
        "(default: 60)",
    ),
    ("--width", "engine_settings.width", "PIXELS", "of the player's window (default: 84)"),
    ("--height", "engine_settings.height", "PIXELS", "of the player's window (default: 84)"),
    ("--quality-level", "engine_settings.quality_level", "N", "Unity's quality level (default: 5)"),
    ("--time-scale", "engine_settings.time_scale", "FACTOR", "Unity's time scale (default: 20)"),
    (
        "--target-frame-rate",
        "engine_settings.target_frame_rate",
        "N",
        "Unity's target frame rate (default: -1)",
    ),
    (
        "--capture-frame-rate",
        "engine_settings.capture_frame_rate",
        "N",
        "Unity's capture frame rate (default: 60)",
    ),
    ("--no-graphics", "engine_settings.no_graphics", None, "launch every player without graphics"),
    (
        "--no-graphics-monitor",
        "engine_settings.no_graphics_monitor",
        None,
        "likewise, except for the first player",
    ),
)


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
    unity = parser.add_argument_group("options for Unity environments")
    for group, flags in ((parser, RUN_FLAGS), (unity, UNITY_FLAGS)):
        for flag, key, value, text in flags:
            kind: dict[str, Any] = (
                {"metavar": value} if value else {"action": "store_const", "const": True}
            )
            group.add_argument(flag, dest=key, help=text, **kind)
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


def add_set_option(parser: argparse.ArgumentParser) -> None:
    text = "set any key, as in behaviors.NAME.max_steps=1e6; VALUE is YAML; may be repeated"
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=text)


def train(arguments: argparse.Namespace) -> None:
    if "WORLD_SIZE" in os.environ and os.environ.get("RANK", "0") != "0" and not arguments.debug:
        logging.getLogger("sparring").setLevel(
            logging.ERROR
        )  # Under torchrun, rank 0 says it all once.
    config = read_arguments(arguments)
    require_files(config)  # Before the seconds that importing torch takes.
    if config.debug:
        logging.getLogger("sparring").setLevel(logging.DEBUG)

    from sparring.running import run_training

    run_training(config, arguments.registry)


def read_arguments(arguments: argparse.Namespace) -> RunConfig:
    typed = [(flag, key, getattr(arguments, key)) for flag, key, _, _ in RUN_FLAGS + UNITY_FLAGS]
    typed += [
        ("--env-args", "env_settings.env_args", arguments.env_args),
        ("--debug", "debug", arguments.debug or None),
    ]
    flags = [(flag, {key: value}) for flag, key, value in typed if value is not None]
    changes = [*arguments.set, *flags]
    try:
        config = load_config(arguments.config, arguments.registry, changes)
    except TrainerConfigError:
        if run := resumed_run(arguments.config, arguments.registry, changes):
            from sparring.training.restore import require_plugins_of_run

            require_plugins_of_run(run, arguments.registry)
        raise
    if arguments.framework:
        logging.getLogger("sparring").warning(
            "--torch and --tensorflow have no effect: PyTorch is the only framework."
        )
    if not arguments.deterministic:
        return config
    return attrs.evolve(
        config,
        default_settings=config.default_settings and deterministic(config.default_settings),
        behaviors={name: deterministic(settings) for name, settings in config.behaviors.items()},
    )


def deterministic(settings: TrainerSettings) -> TrainerSettings:
    return attrs.evolve(
        settings, network_settings=attrs.evolve(settings.network_settings, deterministic=True)
    )
