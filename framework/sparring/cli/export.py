"""`sparring export`: write a trained policy in a format that other programs can run."""

import argparse
from pathlib import Path

from sparring.errors import InputError
from sparring.hooks import Subparsers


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
    parser.set_defaults(handler=export)


def export(arguments: argparse.Namespace) -> None:
    exporter = arguments.registry.get("exporter", arguments.format)
    _check_output(arguments.output, arguments.force)  # Before torch is imported, which is slow.

    from sparring.storage import find_checkpoint
    from sparring.training import restore_policy

    checkpoint = find_checkpoint(arguments.run, arguments.name)
    write = exporter.load()
    settings = exporter.settings()
    policy = restore_policy(checkpoint, arguments.registry)
    write(settings, policy, arguments.output)
    print(f"Exported {checkpoint.name} at step {checkpoint.steps:,} to {arguments.output}.")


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
