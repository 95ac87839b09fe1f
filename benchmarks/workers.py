"""What `environment.workers`, `environment.vectorized` and `collector: overlapped` gain.

Run it on a quiet machine with two cores or more.

heavy:    PPO on a CartPole that burns 1 ms of CPU a step, in one process and with 2 workers,
          start-up included.
overlap:  The same with a wide network, whose update takes about as long as the play: in one
          process, with 2 workers, and with 1 worker and the collector `overlapped`.
light:    PPO on CartPole itself: in one process, with 2 workers, and vectorized.
stepping: Microseconds for one step of 16 CartPoles with no policy, and the seconds that the env
          takes to start.
"""

import contextlib
import time
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from harness import Figures, main, scratch_folder, train_example, under

import sparring
from sparring.envs import Actions, EnvContext

# The keys of `environment` for each way to step the copies.
MODES: dict[str, dict[str, Any]] = {
    "alone": {},
    "workers": {"workers": 2},
    "vectorized": {"vectorized": True},
}


class Heavy(gymnasium.Wrapper):
    """Burns 1 ms a step. That is CPU time, so workers that share a core gain nothing."""

    def step(self, action: Any) -> Any:
        end = time.thread_time() + 1e-3
        while time.thread_time() < end:
            pass
        return self.env.step(action)


def policy_weights(run: Path) -> list[Any]:
    policy = sparring.load_trainer(run).policy
    return [parameter.tolist() for parameter in policy.parameters()]


def training(modes: list[str], steps: int, wrappers: list[str], seed: int) -> Figures:
    """The speed of PPO in each mode, and its ratio to that of `alone`, which comes first."""
    runs = {}
    for mode in modes:
        overrides = {
            **under("environment", MODES[mode]),
            "environment.wrappers": wrappers,
            "behaviors.cartpole.max_steps": steps,
            "behaviors.cartpole.hyperparameters.num_epoch": 4,
        }
        runs[mode] = train_example("cartpole", seed, overrides)

    speeds = {mode: round(run.steps / run.seconds) for mode, run in runs.items()}
    ratios = {f"{mode}_ratio": round(speeds[mode] / speeds["alone"], 2) for mode in modes[1:]}
    same_weights = policy_weights(runs["workers"].path) == policy_weights(runs["alone"].path)
    return {"steps_per_second": speeds, **ratios, "same_weights": same_weights}


def overlap(seed: int) -> Figures:
    """Steps per second where the env and the update are equally heavy."""
    shared = {
        "environment.wrappers": ["__main__:Heavy"],
        "behaviors.cartpole.max_steps": 20_480,
        "behaviors.cartpole.hyperparameters.num_epoch": 10,
        "behaviors.cartpole.network_settings.hidden_units": 768,
    }
    overlapped = {"collector": "overlapped", "environment.workers": 1, "torch_settings.threads": 1}
    modes = {"alone": {}, "workers": {"environment.workers": 2}, "overlapped": overlapped}
    runs = {mode: train_example("cartpole", seed, shared | keys) for mode, keys in modes.items()}
    return {mode: round(run.steps / run.seconds) for mode, run in runs.items()}


def time_env(keys: dict[str, Any], choices: np.ndarray, seed: int) -> Figures:
    """Start CartPoles with these keys, and step them through `choices`: `[steps, copies, 1]`."""
    environment = {"type": "gymnasium", "id": "CartPole-v1", **keys}
    config = sparring.load_config({"environment": environment})

    start = time.perf_counter()
    with contextlib.closing(config.environment.build(EnvContext(config=config))) as env:
        step = env.reset(seed)
        ready = time.perf_counter()
        for row in choices:
            agents = len(step.deciding["agent"])
            actions = Actions(np.zeros((agents, 0), np.float32), row[:agents])
            step = env.step({"agent": actions})
        seconds_per_step = (time.perf_counter() - ready) / len(choices)
    return {
        "start_seconds": round(ready - start, 2),
        "step_microseconds": round(seconds_per_step * 1e6),
    }


def stepping(seed: int) -> Figures:
    choices = np.random.default_rng(seed).integers(2, size=(3000, 16, 1))
    return {mode: time_env(keys, choices, seed) for mode, keys in MODES.items()}


def warm_up() -> None:
    """Train briefly, so that no mode is timed while it imports."""
    with scratch_folder():
        train_example("cartpole", 0, {"behaviors.cartpole.max_steps": 2048})


CASES = {
    "heavy": partial(training, ["alone", "workers"], 40_960, ["__main__:Heavy"]),
    "overlap": overlap,
    "light": partial(training, list(MODES), 102_400, []),
    "stepping": stepping,
}

if __name__ == "__main__":
    warm_up()
    main(CASES, __doc__)
