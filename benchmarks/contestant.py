"""One library trains on one workload of `peers.py`, given as JSON, and one JSON line is printed.

The clock sits in the environment, so that it is the same for every library and needs none of their hooks.
"""

import json
import os
import resource
import sys
import time
from collections import deque
from pathlib import Path
from typing import Any

import gymnasium

WORK = json.loads(sys.argv[1])
SCORED_EPISODES = 20


def finish(**figures: float) -> None:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )
    print(json.dumps({**figures, "peak_mb": peak}), flush=True)
    os._exit(0)


class Stopwatch(gymnasium.Wrapper):
    """Sits on the first copy, and times whole rounds of acting and learning once the first ones have warmed up."""

    made = 0
    calls = 0

    def step(self, action: Any) -> Any:
        steps = self.calls * WORK["copies"]
        self.calls += 1
        if steps == WORK["warm_up"]:
            self.startup = time.time() - WORK["launched"]
            self.wall = time.perf_counter()
            self.cpu = time.process_time()
        elif steps == WORK["warm_up"] + WORK["steps"]:
            finish(
                steps_per_second=WORK["steps"] / (time.perf_counter() - self.wall),
                steps_per_cpu_second=WORK["steps"] / (time.process_time() - self.cpu),
                startup_seconds=self.startup,
            )
        return self.env.step(action)


class Scorekeeper(gymnasium.Wrapper):
    """Sits on every copy, and stops the clock when the last training episodes average the wanted score."""

    returns: deque[float] = deque(maxlen=SCORED_EPISODES)  # noqa: RUF012 (shared on purpose)
    steps = 0
    total = 0.0

    def step(self, action: Any) -> Any:
        if not Scorekeeper.steps:
            Scorekeeper.wall = time.perf_counter()
            Scorekeeper.cpu = time.process_time()
        Scorekeeper.steps += 1
        _, reward, terminated, truncated, _ = outcome = self.env.step(action)
        self.total += reward
        if terminated or truncated:
            self.returns.append(self.total)
            self.total = 0.0
            if sum(self.returns) >= SCORED_EPISODES * WORK["score"]:
                seconds = time.perf_counter() - self.wall
                cpu_seconds = time.process_time() - self.cpu
                finish(seconds=seconds, cpu_seconds=cpu_seconds, steps=self.steps)
        return outcome


def make_env() -> gymnasium.Env:
    env = gymnasium.make(WORK["env"], disable_env_checker=True)
    if "score" in WORK:
        return Scorekeeper(env)
    Stopwatch.made += 1
    return Stopwatch(env) if Stopwatch.made == 1 else env


def train_sparring() -> None:
    import sparring

    overrides = {"environment.id": "__main__:make_env", "torch_settings.threads": WORK["threads"]}
    if "score" in WORK:
        config = Path(__file__).resolve().parent.parent / "examples" / WORK["example"]
    else:
        behavior = {
            "trainer_type": WORK["algorithm"],
            "hyperparameters": WORK["sparring"],
            "network_settings": {"hidden_units": WORK["width"], "activation": "relu"},
            "max_steps": 10**9,
        }
        config = {
            "environment": {"type": "gymnasium", "copies": WORK["copies"]},
            "behaviors": {"agent": behavior},
        }
    sparring.train(config, results_dir=WORK["folder"], seed=WORK["seed"], overrides=overrides)


def train_peer() -> None:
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
    settings = WORK["peers"] | {
        key: LinearSchedule(start, 0, 1) for key, start in WORK.get("falling", {}).items()
    }
    if "width" in WORK:
        settings["policy_kwargs"] = {"net_arch": [WORK["width"]] * 2, "activation_fn": activation}
    env = make_vec_env(make_env, WORK["copies"], seed=WORK["seed"])
    model = getattr(library, WORK["algorithm"].upper())(
        "MlpPolicy", env, seed=WORK["seed"], device="cpu", **settings
    )
    model.learn(WORK.get("budget", 10**9))


if WORK["library"] == "sbx" and WORK["threads"] == 1 and hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # JAX sizes its thread pools by this.
train_sparring() if WORK["library"] == "sparring" else train_peer()
finish(
    seconds=float("inf"), cpu_seconds=float("inf"), steps=float("inf")
)  # The score was not reached.
