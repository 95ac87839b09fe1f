"""Training speed on several ranks. Run it alone, and under torchrun, and compare: see docs/how-to/learners.md."""

import io
import os
import sys

from harness import evaluate, main, train_example


def measure(example, steps, seed, score):
    changes = {f"behaviors.{example}.max_steps": steps, "torch_settings.threads": 1}
    trial = train_example(example, seed, changes)
    figures = {"ranks": int(os.environ.get("WORLD_SIZE", 1)), **trial.cost}
    if trial.run.path.exists():  # Only rank 0 has files.
        figures[score] = round(evaluate(trial.run)[example][score], 3)
    return figures


if __name__ == "__main__":
    if os.environ.get("RANK", "0") != "0":
        sys.stdout = io.StringIO()
    main(
        {
            "cartpole": lambda seed: measure("cartpole", 60_000, seed, "mean_reward"),
            "chess": lambda seed: measure("chess", 12_800, seed, "loss"),
            "sudoku": lambda seed: measure("sudoku", 4_000, seed, "Loss"),
        }
    )
