"""The sudoku example with its buffer on and off: python benchmarks/sudoku.py FOLDER [case ...] [--seeds 1 2 3].

Counts the puzzles solved among 300 fresh minimal ones, and in each .txt, .csv and .npz file of FOLDER.
"""

import functools
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from harness import main, train_example

from sparring_sudoku import generate, read_puzzles

# A fresh grid costs about twice as much as an average one, so half the steps take about the same time. A network that
# has never seen its own eliminations does better without them.
OFF = {
    "max_steps": 30_000,
    "hyperparameters.capacity": 0,
    "hyperparameters.rule_out_below": 0,
    "evaluation": None,
}
CASES = {"on": {}, "off": OFF, "off_filled": OFF | {"hyperparameters.random_fill": 0.2}}


def measure(sets: dict[str, np.ndarray], keys: dict[str, Any], seed: int) -> dict[str, Any]:
    trial = train_example(
        "sudoku", seed, {f"behaviors.sudoku.{key}": value for key, value in keys.items()}
    )
    figures: dict[str, Any] = dict(trial.cost)
    for name, puzzles in sets.items():
        figures[name] = {"puzzles": len(puzzles)}
        for search in (False,) if keys else (False, True):
            start = time.process_time()
            solved = sum(
                bool(grid.all()) for grid in trial.run.trainers["sudoku"].solve(puzzles, search)
            )
            seconds = round(time.process_time() - start, 1)
            figures[name]["search" if search else "no_search"] = {
                "solved": solved,
                "cpu_seconds": seconds,
            }
    return figures


if __name__ == "__main__":
    if len(sys.argv) < 2 or not (folder := Path(sys.argv.pop(1))).is_dir():
        sys.exit(__doc__)
    rng = np.random.default_rng(12345)
    sets = {"minimal": np.stack([generate(rng)[0] for _ in range(300)])}
    files = [path for path in sorted(folder.iterdir()) if path.suffix in (".txt", ".csv", ".npz")]
    sets |= {path.name: read_puzzles(path).quizzes for path in files}
    main({name: functools.partial(measure, sets, keys) for name, keys in CASES.items()})
