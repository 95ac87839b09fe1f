"""Train one library on one workload of peers.py, and print its figures as a last line of JSON.

The clock sits in the env, so it is the same for every library and needs none of their hooks. The
peers run this file under a Python without Sparring, so each library is imported where it is used.
"""

import argparse
import json
import math
import os
import resource
import sys
import time
from collections import deque
from pathlib import Path
from typing import Any, ClassVar, NoReturn

import gymnasium

SCORED_EPISODES = 20
ENDLESS = 10**9  # A step limit for runs that only the env ends.

# The workload, which `main` fills in. It is global because the libraries call `make_env` without
# arguments. peers.py describes its keys.
WORK: dict[str, Any] = {}


def finish(**figures: float) -> NoReturn:
    """Print the figures and the peak memory, and end the process in the middle of its training."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    units_per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
    print(json.dumps({**figures, "peak_mb": peak / units_per_megabyte}), flush=True)
    os._exit(0)


class SpeedClock(gymnasium.Wrapper):
    """Wraps the first copy, and times whole rounds of acting and learning after a warm-up."""

    exists = False
    calls = 0

    def step(self, action: Any) -> Any:
        steps = self.calls * WORK["copies"]
        self.calls += 1
        if steps == WORK["warm_up"]:
            self.startup_seconds = time.time() - WORK["launched"]
            self.wall_start = time.perf_counter()
            self.cpu_start = time.process_time()
        elif steps == WORK["warm_up"] + WORK["steps"]:
            finish(
                steps_per_second=WORK["steps"] / (time.perf_counter() - self.wall_start),
                steps_per_cpu_second=WORK["steps"] / (time.process_time() - self.cpu_start),
                startup_seconds=self.startup_seconds,
            )
        return self.env.step(action)


class ScoreClock(gymnasium.Wrapper):
    """Wraps every copy, and stops when the last training episodes average the wanted score."""

    # All copies share these.
    returns: ClassVar[deque[float]] = deque(maxlen=SCORED_EPISODES)
    steps: ClassVar[int] = 0
    wall_start: ClassVar[float]
    cpu_start: ClassVar[float]

    episode_return = 0.0

    def step(self, action: Any) -> Any:
        if ScoreClock.steps == 0:
            ScoreClock.wall_start = time.perf_counter()
            ScoreClock.cpu_start = time.process_time()
        ScoreClock.steps += 1

        outcome = self.env.step(action)
        _, reward, terminated, truncated, _ = outcome
        self.episode_return += reward
        if terminated or truncated:
            self._end_episode()
        return outcome

    def _end_episode(self) -> None:
        self.returns.append(self.episode_return)
        self.episode_return = 0.0
        if sum(self.returns) >= SCORED_EPISODES * WORK["score"]:
            finish(
                seconds=time.perf_counter() - self.wall_start,
                cpu_seconds=time.process_time() - self.cpu_start,
                steps=self.steps,
            )


def make_env() -> gymnasium.Env:
    """One copy of the workload's env, with a clock if it needs one."""
    env = gymnasium.make(WORK["env"], disable_env_checker=True)
    if "score" in WORK:
        return ScoreClock(env)
    if SpeedClock.exists:
        return env
    SpeedClock.exists = True
    return SpeedClock(env)


def train_sparring() -> None:
    from command_line import EXAMPLES, train

    config = EXAMPLES / WORK["example"] if "score" in WORK else speed_config()
    overrides = {"environment.id": "__main__:make_env", "torch_settings.threads": WORK["threads"]}
    train(config, Path(WORK["folder"]) / "run", WORK["seed"], overrides)


def speed_config() -> dict[str, Any]:
    """Sparring's config for a workload that measures speed."""
    behavior = {
        "trainer_type": WORK["algorithm"],
        "hyperparameters": WORK["sparring"],
        "network_settings": {"hidden_units": WORK["width"], "activation": "relu"},
        "max_steps": ENDLESS,
    }
    return {
        "environment": {"type": "gymnasium", "copies": WORK["copies"]},
        "behaviors": {"agent": behavior},
    }


def train_peer() -> None:
    """Train Stable-Baselines3 or SBX, which have the same interface."""
    if WORK["library"] == "sbx" and WORK["threads"] == 1 and hasattr(os, "sched_setaffinity"):
        # JAX sizes its thread pools by the cores that the process may use.
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    import torch
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.utils import LinearSchedule

    torch.set_num_threads(WORK["threads"])
    if WORK["library"] == "sbx":
        import sbx as library
        from flax.linen import relu as activation
    else:
        import stable_baselines3 as library

        activation = torch.nn.ReLU

    settings = dict(WORK["peers"])
    for key, start in WORK.get("falling", {}).items():
        settings[key] = LinearSchedule(start, 0, 1)
    if "width" in WORK:
        settings["policy_kwargs"] = {"net_arch": [WORK["width"]] * 2, "activation_fn": activation}

    env = make_vec_env(make_env, WORK["copies"], seed=WORK["seed"])
    algorithm = getattr(library, WORK["algorithm"].upper())
    model = algorithm("MlpPolicy", env, seed=WORK["seed"], device="cpu", **settings)
    model.learn(WORK.get("budget", ENDLESS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=json.loads, help="a JSON object, as peers.py writes it")
    WORK.update(parser.parse_args().workload)

    if WORK["library"] == "sparring":
        train_sparring()
    else:
        train_peer()

    # No clock ended the process, so the score was not reached.
    finish(seconds=math.inf, cpu_seconds=math.inf, steps=math.inf)


if __name__ == "__main__":
    main()
