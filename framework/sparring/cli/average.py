"""`sparring average`: average the weights of several checkpoints into one file."""

import argparse

from sparring.hooks import Subparsers


def add_parser(commands: Subparsers) -> None:
    parser = commands.add_parser(
        "average",
        help="average the weights of several checkpoints",
        description=(
            "Average Sparring's checkpoints or plain PyTorch ones into one file of the same form."
        ),
    )
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="a run, a folder of checkpoints or a checkpoint",
    )
    parser.add_argument(
        "--output", required=True, metavar="FILE", help="where to write the average"
    )
    parser.add_argument(
        "--prefix", default="", metavar="P", help="take only files whose names start with P"
    )
    parser.add_argument(
        "--suffix", default="", metavar="S", help="take only files whose names end with S"
    )
    parser.add_argument(
        "--last", type=int, metavar="N", help="take only the N with the highest step numbers"
    )
    parser.add_argument("--name", help="the trainer, in a run that has several")
    parser.add_argument("--force", action="store_true", help="replace FILE if it exists")
    parser.set_defaults(handler=average)


def average(arguments: argparse.Namespace) -> None:
    from sparring.storage import average_checkpoints

    used = average_checkpoints(
        arguments.sources,
        arguments.output,
        prefix=arguments.prefix,
        suffix=arguments.suffix,
        last=arguments.last,
        force=arguments.force,
        name=arguments.name,
    )
    noun = "checkpoint" if len(used) == 1 else "checkpoints"
    print(f"Averaged {len(used)} {noun} into {arguments.output}:")
    for path in used:
        print(f"  {path}")
