"""PPO's steps per second on CartPole, beside Stable-Baselines3's with the same network, batch, epochs and copies.

Both sides run in turn at one and at two threads, and each is given its better result. Install stable-baselines3
here, or name a Python that has it in SB3_PYTHON.
"""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

from harness import main, train_example

SMALL = {"width": 64, "copies": 16, "buffer_size": 2048, "batch_size": 256, "num_epoch": 4, "steps": 40_960}
LARGE = {"width": 128, "copies": 64, "buffer_size": 8192, "batch_size": 1024, "num_epoch": 3, "steps": 81_920}


def ours(work: dict[str, int]) -> dict[str, float]:
    overrides = {
        "environment.copies": work["copies"],
        "torch_settings.threads": work["threads"],
        "behaviors.cartpole.max_steps": work["steps"],
        "behaviors.cartpole.network_settings": {"hidden_units": work["width"], "normalize": False},
        "behaviors.cartpole.hyperparameters": {key: work[key] for key in ("buffer_size", "batch_size", "num_epoch")},
    }
    trial = train_example("cartpole", work["seed"], overrides)
    return {"steps": trial.cost["steps"], "seconds": trial.seconds, "cpu_seconds": trial.cpu_seconds}


def theirs(work: dict[str, int]) -> dict[str, float]:
    script = Path(__file__).with_name("sb3_ppo.py")
    return json.loads(subprocess.check_output([os.environ.get("SB3_PYTHON", sys.executable), script, json.dumps(work)]))


def compare(workload: dict[str, int], seed: int) -> dict[str, Any]:
    speeds: dict[str, list[float]] = {"sparring": [], "sb3": []}
    for threads in (1, 2):
        for side, run in (("sparring", ours), ("sb3", theirs)):
            cost = run({**workload, "seed": seed, "threads": threads})
            speeds[side].append(round(cost["steps"] / cost["seconds"]))
    return {**speeds, "ratio": round(max(speeds["sparring"]) / max(speeds["sb3"]), 2)}


if __name__ == "__main__":
    ours({**SMALL, "steps": 1, "seed": 0, "threads": 1})  # Neither side is timed while it imports.
    main({"small": partial(compare, SMALL), "large": partial(compare, LARGE)})
