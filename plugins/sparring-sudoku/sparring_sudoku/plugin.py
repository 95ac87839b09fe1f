"""The entry module: settings, names and commands. It imports no torch, since every `sparring` command loads it."""

import argparse
import importlib
from pathlib import Path
from typing import ClassVar, Literal

import attrs
from attrs.validators import ge, le, optional

import sparring
from sparring.hooks import Subparsers

FIXED = {"fixed": True}


@attrs.frozen(kw_only=True)
class SudokuSettings:
    needs_environment: ClassVar[bool] = False
    network_keys: ClassVar[tuple[str, ...]] = ("hidden_units", "num_layers")

    puzzles: Path | None = attrs.field(
        default=None, metadata={"must_exist": True}
    )  # Generated when absent.
    train_size: int | None = attrs.field(default=None, validator=optional(ge(1)), metadata=FIXED)
    test_size: int = attrs.field(default=200, validator=ge(1), metadata=FIXED)
    max_holes: int | None = attrs.field(default=None, validator=optional(ge(1)), metadata=FIXED)
    random_fill: float = attrs.field(default=0.0, validator=[ge(0), le(1)], metadata=FIXED)

    prop_new: float = attrs.field(default=0.1, validator=[ge(0), le(1)])
    target_size: int = attrs.field(default=50, validator=ge(0))
    capacity: int = attrs.field(default=1000, validator=ge(0))  # 0 turns the buffer off.
    place_above: float = attrs.field(default=0.99, validator=[ge(0.5), le(1)])
    rule_out_below: float = attrs.field(default=0.001, validator=[ge(0), le(0.1)])

    batch_size: int = attrs.field(default=16, validator=ge(1))
    learning_rate: float = attrs.field(default=3e-3, validator=ge(0))
    learning_rate_schedule: Literal["linear", "constant", "inverse_sqrt"] = "linear"
    warmup_steps: int = attrs.field(default=2000, validator=ge(0))


@sparring.hookimpl
def sparring_register(registry: sparring.Registry) -> None:
    registry.trainer("sudoku", SudokuSettings, "sparring_sudoku.trainer:SudokuTrainer")


@sparring.hookimpl
def sparring_commands(commands: Subparsers) -> None:
    parser = commands.add_parser(
        "sudoku", help="generate sudoku puzzles, or solve them with a trained network"
    )
    actions = parser.add_subparsers(
        title="commands", metavar="COMMAND", dest="action", required=True
    )
    parser.set_defaults(handler=_run)

    text = "print minimal puzzles, each with exactly one solution"
    generate = actions.add_parser("generate", help=text, description=f"{text.capitalize()}.")
    generate.add_argument(
        "--count", type=int, default=10, metavar="N", help="puzzles to print (default: 10)"
    )
    generate.add_argument(
        "--seed", type=int, default=0, metavar="N", help="picks the puzzles (default: 0)"
    )
    generate.add_argument(
        "--solutions", action="store_true", help="print CSV with the columns quizzes,solutions"
    )

    text = (
        "print one line for each puzzle: its solution, or its clues and dots if the network gave up"
    )
    solve = actions.add_parser("solve", help=text, description=f"{text.capitalize()}.")
    solve.add_argument("run", metavar="RUN", help="a run folder or a checkpoint")
    solve.add_argument(
        "file", type=Path, metavar="FILE", help="81-character lines, nine-line grids, CSV or .npz"
    )
    solve.add_argument(
        "--no-search",
        action="store_true",
        help="only ever place the surest digit, and undo nothing",
    )
    solve.add_argument("--name", help="the trainer, in a run that has several")
    for action in (generate, solve):
        action.add_argument(
            "--debug", action="store_true", default=argparse.SUPPRESS, help="show tracebacks"
        )


def _run(arguments: argparse.Namespace) -> None:
    getattr(importlib.import_module("sparring_sudoku.commands"), arguments.action)(arguments)
