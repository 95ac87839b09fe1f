"""Training speed on several ranks.

Run it alone and under torchrun, and compare. docs/explanation/scaling.md has both commands.
"""

import io
import os
import sys
from functools import partial

from harness import Figures, evaluate, main, train_example


def measure(example: str, steps: int, score_name: str, seed: int) -> Figures:
    """Train the start of an example, whose behavior has the example's name."""
    overrides = {f"behaviors.{example}.max_steps": steps, "torch_settings.threads": 1}
    run = train_example(example, seed, overrides)
    if not is_first_rank():
        return {}

    scores = evaluate(run.path)[example]
    ranks = int(os.environ.get("WORLD_SIZE", 1))
    return {"ranks": ranks, **run.cost, score_name: round(scores[score_name], 3)}


def is_first_rank() -> bool:
    """Only rank 0 writes the run's folder, so only it has figures to print."""
    return os.environ.get("RANK", "0") == "0"


CASES = {
    "cartpole": partial(measure, "cartpole", 60_000, "mean_reward"),
    "chess": partial(measure, "chess", 12_800, "loss"),
    "sudoku": partial(measure, "sudoku", 4_000, "Loss"),
}

if __name__ == "__main__":
    if not is_first_rank():
        sys.stdout = io.StringIO()
    main(CASES, __doc__)
