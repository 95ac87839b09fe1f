"""The sudoku example with its buffer on and off.

    python benchmarks/sudoku.py FOLDER [CASE ...] [--seeds 1 2 3]

It counts the puzzles solved among 300 fresh minimal ones, and in each .txt, .csv and .npz file of
FOLDER. The cases are `on`, `off` and `off_filled`.
"""

import argparse
import time
from functools import partial
from pathlib import Path
from typing import Any

import harness
import numpy as np
from harness import Figures, train_example, under

import sparring
from sparring_sudoku import generate, read_puzzles

# A fresh grid costs about twice as much as an average one, so half the steps take about the same
# time. A network that has never seen its own eliminations does better without them.
BUFFER_OFF = {
    "max_steps": 30_000,
    "hyperparameters.capacity": 0,
    "hyperparameters.rule_out_below": 0,
    "evaluation": None,
}
# What each case changes in the example's behavior.
CHANGES = {
    "on": {},
    "off": BUFFER_OFF,
    "off_filled": BUFFER_OFF | {"hyperparameters.random_fill": 0.2},
}


def puzzle_sets(folder: Path) -> dict[str, np.ndarray]:
    """The fresh minimal puzzles, and those of each file in the folder, by name."""
    rng = np.random.default_rng(12345)
    sets = {"minimal": np.stack([generate(rng)[0] for _ in range(300)])}
    for path in sorted(folder.iterdir()):
        if path.suffix in (".txt", ".csv", ".npz"):
            sets[path.name] = read_puzzles(path).quizzes
    return sets


def solve(trainer: sparring.Trainer, puzzles: np.ndarray, search: bool) -> Figures:
    start = time.process_time()
    solved = sum(bool(grid.all()) for grid in trainer.solve(puzzles, search))
    return {"solved": solved, "cpu_seconds": round(time.process_time() - start, 1)}


def measure(sets: dict[str, np.ndarray], changes: dict[str, Any], seed: int) -> Figures:
    """Solve every set without search. The unchanged example solves them with search as well."""
    run = train_example("sudoku", seed, under("behaviors.sudoku", changes))
    trainer = sparring.load_trainer(run.path)

    figures = run.cost
    for name, puzzles in sets.items():
        counts = {"puzzles": len(puzzles), "no_search": solve(trainer, puzzles, search=False)}
        if not changes:
            counts["search"] = solve(trainer, puzzles, search=True)
        figures[name] = counts
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    arguments, other_words = parser.parse_known_args()
    if not arguments.folder.is_dir():
        parser.error(f"{arguments.folder} is not a folder")

    sets = puzzle_sets(arguments.folder)
    cases = {name: partial(measure, sets, changes) for name, changes in CHANGES.items()}
    harness.main(cases, words=other_words)


if __name__ == "__main__":
    main()
