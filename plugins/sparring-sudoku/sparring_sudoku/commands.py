"""The commands `sparring sudoku generate` and `sparring sudoku solve`.

Every `sparring` command builds these parsers, so each handler imports what it needs when it runs.
"""

import argparse
import logging
from pathlib import Path

import sparring
from sparring.errors import InputError
from sparring.hooks import Subparsers

logger = logging.getLogger("sparring")


def add_sudoku_command(commands: Subparsers) -> None:
    """Add `sudoku` and its two subcommands to the commands of `sparring`."""
    parser = commands.add_parser(
        "sudoku", help="generate sudoku puzzles, or solve them with a trained network"
    )
    subcommands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    _add_generate(subcommands)
    _add_solve(subcommands)


def _add_generate(subcommands: Subparsers) -> None:
    summary = "print minimal puzzles, each with exactly one solution"
    parser = subcommands.add_parser("generate", help=summary, description=_as_sentence(summary))
    parser.add_argument(
        "--count", type=int, default=10, metavar="N", help="puzzles to print (default: 10)"
    )
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="picks the puzzles (default: 0)"
    )
    parser.add_argument(
        "--solutions", action="store_true", help="print CSV with the columns quizzes,solutions"
    )
    _add_debug_flag(parser)
    parser.set_defaults(handler=_generate)


def _add_solve(subcommands: Subparsers) -> None:
    summary = (
        "print one line for each puzzle: its solution, or its clues and dots if the network gave up"
    )
    parser = subcommands.add_parser("solve", help=summary, description=_as_sentence(summary))
    parser.add_argument("run", metavar="RUN", help="a run folder or a checkpoint")
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="81-character lines, nine-line grids, CSV or .npz"
    )
    parser.add_argument(
        "--no-search",
        action="store_true",
        help="only ever place the surest digit, and undo nothing",
    )
    parser.add_argument("--name", help="the trainer, in a run that has several")
    _add_debug_flag(parser)
    parser.set_defaults(handler=_solve)


def _add_debug_flag(parser: argparse.ArgumentParser) -> None:
    # A default here would overwrite a `--debug` that stands earlier on the command line.
    parser.add_argument(
        "--debug", action="store_true", default=argparse.SUPPRESS, help="show tracebacks"
    )


def _as_sentence(summary: str) -> str:
    return f"{summary.capitalize()}."


def _generate(arguments: argparse.Namespace) -> None:
    import numpy as np

    from sparring_sudoku.data import COMMAND_STREAM
    from sparring_sudoku.exact import generate
    from sparring_sudoku.grids import as_line

    if arguments.count < 1 or arguments.seed < 0:
        raise InputError("--count must be at least 1, and --seed at least 0.")

    rng = np.random.default_rng([COMMAND_STREAM, arguments.seed])
    if arguments.solutions:
        print("quizzes,solutions")
    for _ in range(arguments.count):
        puzzle, solution = generate(rng)
        if arguments.solutions:
            print(f"{as_line(puzzle)},{as_line(solution)}")
        else:
            print(as_line(puzzle))


def _solve(arguments: argparse.Namespace) -> None:
    from sparring_sudoku.grids import as_line
    from sparring_sudoku.reading import read_puzzles

    # The file is read first, so that a fault in it is reported without waiting for torch.
    puzzles = read_puzzles(arguments.file).quizzes

    from sparring_sudoku.trainer import SudokuTrainer

    trainer = sparring.load_trainer(arguments.run, arguments.name)
    if not isinstance(trainer, SudokuTrainer):
        raise InputError(
            f"{arguments.run} was trained by {trainer.settings.trainer_type}, "
            "not by the sudoku trainer."
        )

    solved = 0
    for grid in trainer.solve(puzzles, search=not arguments.no_search):
        print(as_line(grid), flush=True)
        if grid.all():
            solved += 1
    logger.info("Solved %s of %s.", f"{solved:,}", f"{len(puzzles):,}")
