"""`sparring export`: write a trained policy in a format that other programs can run."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from sparring.cli.options import add_trust_option
from sparring.errors import InputError
from sparring.hooks import Subparsers

if TYPE_CHECKING:
    from sparring.nn import Policy
    from sparring.storage import Checkpoint


def add_parser(commands: Subparsers) -> None:
    parser = commands.add_parser(
        "export",
        help="write a trained policy as ONNX",
        description="Write a policy as one file that runs without Sparring or torch.",
    )
    parser.add_argument("run", metavar="RUN", help="a run folder or a checkpoint")
    parser.add_argument(
        "--output", required=True, type=Path, metavar="FILE", help="where to write the model"
    )
    parser.add_argument(
        "--format", default="onnx", metavar="F", help="an installed exporter (default: onnx)"
    )
    parser.add_argument("--name", help="the trainer, in a run that has several")
    parser.add_argument("--force", action="store_true", help="replace FILE if it exists")
    parser.add_argument(
        "--value", action="store_true", help="add an output with the return that the agent expects"
    )
    parser.add_argument(
        "--levels", action="store_true", help="store how to play the levels that need no search"
    )
    add_trust_option(parser)
    parser.set_defaults(handler=export)


def export(arguments: argparse.Namespace) -> None:
    exporter = arguments.registry.get("exporter", arguments.format)
    _check_output(arguments.output, arguments.force)  # Before torch is imported, which is slow.
    has_extras = arguments.value or arguments.levels
    if has_extras and arguments.format != "onnx":
        raise InputError(f"--value and --levels are for the format onnx, not {arguments.format}.")
    if arguments.trust_checkpoint and not has_extras:
        raise InputError("--trust-checkpoint has no effect without --value or --levels.")

    from sparring.storage import find_checkpoint
    from sparring.training import restore_policy

    checkpoint = find_checkpoint(arguments.run, arguments.name)
    policy = restore_policy(checkpoint, arguments.registry)
    if has_extras:
        _export_with_extras(arguments, checkpoint, policy)
    else:
        exporter.load()(exporter.settings(), policy, arguments.output)
    print(f"Exported {checkpoint.name} at step {checkpoint.steps:,} to {arguments.output}.")


def _export_with_extras(
    arguments: argparse.Namespace, checkpoint: "Checkpoint", policy: "Policy"
) -> None:
    from sparring.running.trained.levels.record import levels_of
    from sparring.running.trained.levels.stored_game import StoredGame
    from sparring.running.trained.searching import Origin, no_values_error
    from sparring.running.trained.values import value_network
    from sparring.storage.export.policy import export_with_extras

    run, registry, trusted = arguments.run, arguments.registry, arguments.trust_checkpoint
    value = None
    if arguments.value:
        value = value_network(policy, Origin(run, checkpoint, registry, trusted))
        if value is None:
            raise no_values_error("--value", policy, checkpoint)

    temperatures = {}
    if arguments.levels:
        for number, level in levels_of(StoredGame(run, registry, trusted, checkpoint)).items():
            if not level.search_share:
                temperatures[number] = level.temperature
        listed = ", ".join(map(str, temperatures))
        if not listed:
            raise InputError(
                "--levels: every level of this run searches, which a model cannot. Leave the flag "
                "out, and the model plays as the network alone does."
            )
        print(f"The model holds the levels that need no search: {listed}.")
    export_with_extras(policy, arguments.output, value, temperatures)


def _check_output(output: Path, force: bool) -> None:
    if output.is_dir():
        raise InputError(
            f"--output {output} is a folder. Give a file, such as {output / 'model.onnx'}."
        )
    if output.suffix == ".safetensors":
        raise InputError(
            f"--output {output} is named like a checkpoint. Give a name such as model.onnx."
        )
    if output.exists() and not force:
        raise InputError(f"{output} exists. Give another --output, or --force to replace it.")
