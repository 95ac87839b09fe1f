"""The envs of peers.py. Each holds the clock, which is so the same for every library."""

import json
import os
import resource
import sys
import time
from collections import deque
from typing import Any, ClassVar, NoReturn

import gymnasium
import numpy as np

SCORED_EPISODES = 20

# The workload, which contestant.py fills in. It is global because the libraries call `make_env`
# without arguments. workloads.py describes its keys.
WORK: dict[str, Any] = {}


def finish(**figures: float) -> NoReturn:
    """Print the figures and the peak memory, and end the process in the middle of its training."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    units_per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
    print(json.dumps({**figures, "peak_mb": peak / units_per_megabyte}), flush=True)
    os._exit(0)


class SpeedClock:
    """Times whole rounds of acting and learning after a warm-up, from the steps of one copy."""

    calls = 0

    def tick(self) -> None:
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


class ClockedCopy(gymnasium.Wrapper):
    """Wraps the first copy."""

    exists = False
    clock = SpeedClock()

    def step(self, action: Any) -> Any:
        self.clock.tick()
        return self.env.step(action)


class ClockedBatch(gymnasium.vector.VectorWrapper):
    """Wraps an env that steps all copies at once."""

    clock = SpeedClock()

    def step(self, actions: Any) -> Any:
        self.clock.tick()
        return self.env.step(actions)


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


class Images(gymnasium.Env):
    """Shows stacks of noise in Atari's shape, at next to no cost."""

    observation_space = gymnasium.spaces.Box(0, 255, (4, 84, 84), np.uint8)
    action_space = gymnasium.spaces.Discrete(6)
    frames = np.random.default_rng(0).integers(256, size=(16, 4, 84, 84), dtype=np.uint8)
    episode_length = 200

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.time = 0
        return self.frames[0], {}

    def step(self, action: Any) -> Any:
        reward = float(action == self.time % 4)
        self.time += 1
        frame = self.frames[self.time % len(self.frames)]
        return frame, reward, self.time == self.episode_length, False, {}


def make_env() -> gymnasium.Env:
    """One copy of the workload's env, with a clock if it needs one."""
    is_images = WORK["env"] == "images"
    env = Images() if is_images else gymnasium.make(WORK["env"], disable_env_checker=True)
    if "score" in WORK:
        return ScoreClock(env)
    if ClockedCopy.exists:
        return env
    ClockedCopy.exists = True
    return ClockedCopy(env)


def make_batched_env(num_envs: int) -> gymnasium.vector.VectorEnv:
    """All copies of the workload's env, in its own vectorized form."""
    return ClockedBatch(gymnasium.make_vec(WORK["env"], num_envs, "vector_entry_point"))
