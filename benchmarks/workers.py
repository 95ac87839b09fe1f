"""What `environment.workers` and `environment.vectorized` gain. Run it on a quiet machine with two cores or more.

heavy:   PPO on a CartPole that burns 1 ms of CPU a step, in one process and with 2 workers, start-up included.
light:   PPO on CartPole itself: in one process, with 2 workers, and vectorized.
stepping: microseconds for one step of 16 CartPoles with no policy, and the seconds that the env takes to start.
"""

import contextlib
import time
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from harness import main, train_example

from sparring.config import load_config
from sparring.discovery import discover
from sparring.envs import Actions, EnvContext

WAYS: dict[str, dict[str, Any]] = {
    "alone": {},
    "workers": {"workers": 2},
    "vectorized": {"vectorized": True},
}


class Heavy(gymnasium.Wrapper):
    def step(self, action: Any) -> Any:
        end = time.thread_time() + 1e-3  # CPU time, so that workers on one core gain nothing.
        while time.thread_time() < end:
            pass
        return self.env.step(action)


def training(ways: list[str], steps: int, wrappers: list[str], seed: int) -> dict[str, Any]:
    speeds = {}
    weights = {}
    for way in ways:
        overrides = {
            f"environment.{key}": value
            for key, value in {**WAYS[way], "wrappers": wrappers}.items()
        }
        overrides |= {
            "behaviors.cartpole.max_steps": steps,
            "behaviors.cartpole.hyperparameters.num_epoch": 4,
        }
        trial = train_example("cartpole", seed, overrides)
        speeds[way] = round(trial.cost["steps"] / trial.seconds)
        weights[way] = [
            part.tolist() for part in trial.run.trainers["cartpole"].policy.parameters()
        ]
    ratios = {f"{way}_ratio": round(speeds[way] / speeds["alone"], 2) for way in ways[1:]}
    return {
        "steps_per_second": speeds,
        **ratios,
        "same_weights": weights["workers"] == weights["alone"],
    }


def stepping(seed: int) -> dict[str, Any]:
    choices = np.random.default_rng(seed).integers(2, size=(3000, 16, 1))
    figures = {}
    for way, keys in WAYS.items():
        config = load_config(
            {"environment": {"type": "gymnasium", "id": "CartPole-v1", **keys}}, discover()
        )
        opened = time.perf_counter()
        with contextlib.closing(config.environment.build(EnvContext(config=config))) as env:
            step = env.reset(seed)
            begun = time.perf_counter()
            for row in choices:
                count = len(step.deciding["agent"])
                step = env.step({"agent": Actions(np.zeros((count, 0), np.float32), row[:count])})
            each = (time.perf_counter() - begun) / len(choices)
        figures[way] = {
            "start_seconds": round(begun - opened, 2),
            "step_microseconds": round(each * 1e6),
        }
    return figures


if __name__ == "__main__":
    train_example(
        "cartpole", 0, {"behaviors.cartpole.max_steps": 2048}
    )  # No side is timed while it imports.
    heavy = partial(training, ["alone", "workers"], 40_960, ["__main__:Heavy"])
    main(
        {"heavy": heavy, "light": partial(training, list(WAYS), 102_400, []), "stepping": stepping}
    )
