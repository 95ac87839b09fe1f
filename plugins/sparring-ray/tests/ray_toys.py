"""What the tests' configs name. Actors find this module in the working directory."""

import os
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

from sparring.testing import Teams


class Fair(Teams):
    """Ten agents, so that five behaviors of two learn in one run. Agents leave at random."""

    def __init__(self):
        super().__init__()
        self.possible_agents = [
            f"{name}_{seat}" for name in ("ppo", "memory", "poca", "sac", "dqn") for seat in (0, 1)
        ]

    def _judge(self, actions):
        leaves = {agent: bool(self._step == 3 or self._rng.random() < 0.2) for agent in self.agents}
        return {agent: float(actions[agent]) for agent in self.agents}, leaves


class Mirror(gymnasium.Env):
    """Shows and pays its parameter `level`. The first process to take a file `exit`, `raise` or `hang` does that."""

    observation_space = spaces.Box(0, 100, (1,))
    action_space = spaces.Discrete(2)
    level = 0.0

    def reset(self, seed=None, options=None):
        self.steps = 0
        return np.float32([self.level]), {}

    def step(self, action):
        if taken("exit"):
            os._exit(1)
        if taken("raise"):
            raise RuntimeError("the mirror cracked")
        if taken("hang"):
            time.sleep(600)
        self.steps += 1
        return np.float32([self.level]), self.level, self.steps == 5, False, {}


def taken(name):
    try:
        Path(name).unlink()
    except FileNotFoundError:
        return False
    return True


def first_legal(observation, mask):
    return int(mask.argmax())
