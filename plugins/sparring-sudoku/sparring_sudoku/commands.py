"""`sparring sudoku generate` and `sparring sudoku solve`."""

import argparse
import logging

import numpy as np

import sparring
from sparring.errors import InputError
from sparring_sudoku import exact
from sparring_sudoku.data import COMMAND
from sparring_sudoku.grids import as_line
from sparring_sudoku.reading import read_puzzles


def generate(arguments: argparse.Namespace) -> None:
    if arguments.count < 1 or arguments.seed < 0:
        raise InputError("--count must be at least 1, and --seed at least 0.")
    rng = np.random.default_rng([COMMAND, arguments.seed])
    if arguments.solutions:
        print("quizzes,solutions")
    for _ in range(arguments.count):
        puzzle, solution = map(as_line, exact.generate(rng))
        print(f"{puzzle},{solution}" if arguments.solutions else puzzle)


def solve(arguments: argparse.Namespace) -> None:
    puzzles = read_puzzles(
        arguments.file
    ).quizzes  # First, so that a faulty file is named without waiting for torch.

    from sparring_sudoku.trainer import SudokuTrainer

    trainer = sparring.load_trainer(arguments.run, arguments.name)
    if not isinstance(trainer, SudokuTrainer):
        raise InputError(
            f"{arguments.run} was trained by {trainer.settings.trainer_type}, not by the sudoku trainer."
        )
    solved = 0
    for grid in trainer.solve(puzzles, search=not arguments.no_search):
        print(as_line(grid), flush=True)
        solved += bool(grid.all())
    logging.getLogger("sparring").info("Solved %s of %s.", f"{solved:,}", f"{len(puzzles):,}")
