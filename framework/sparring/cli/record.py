"""`sparring record`: keep a trained policy's play as a demonstration."""

import argparse
from pathlib import Path

from sparring.cli.options import add_drawing_options, add_trust_option
from sparring.errors import InputError
from sparring.hooks import Subparsers


def add_parser(commands: Subparsers) -> None:
    parser = commands.add_parser(
        "record",
        help="record a trained policy's play as a demonstration",
        description=(
            "Write a policy's episodes to a file that GAIL and behavioral cloning take as their "
            "demo_path."
        ),
    )
    parser.add_argument("run", metavar="RUN", help="a run folder or a checkpoint")
    parser.add_argument(
        "--output",
        required=True,
        type=Path,
        metavar="FILE",
        help="where to write the demonstration",
    )
    parser.add_argument(
        "--episodes", type=int, default=20, metavar="N", help="episodes to keep (default: 20)"
    )
    parser.add_argument("--name", help="the trainer, in a run that has several")
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="picks the episodes (default: 0)"
    )
    add_drawing_options(parser)
    parser.add_argument("--force", action="store_true", help="replace FILE if it exists")
    add_trust_option(parser)
    parser.set_defaults(handler=record)


def record(arguments: argparse.Namespace) -> None:
    if arguments.episodes < 1:
        raise InputError(f"--episodes must be at least 1, not {arguments.episodes}.")

    from sparring.storage.demonstrations import describe, refuse_to_replace, save_demonstration
    from sparring.tools.record import record_run

    refuse_to_replace(arguments.output, arguments.force)  # Before the games are played.
    episodes = record_run(
        arguments.run,
        arguments.registry,
        name=arguments.name,
        episodes=arguments.episodes,
        seed=arguments.seed,
        deterministic=arguments.deterministic,
        trust_checkpoint=arguments.trust_checkpoint,
    )
    save_demonstration(arguments.output, episodes, force=arguments.force)
    print(f"Recorded {arguments.output}: {describe(episodes)}.")
