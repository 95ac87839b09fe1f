"""What the tests' configs name. Actors find this module in the working directory."""

import os
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

from sparring.testing import Teams


class FiveBehaviors(Teams):
    """Ten agents, so that five behaviors of two learn in one run. Agents leave at random."""

    def __init__(self):
        super().__init__()
        self.possible_agents = []
        for behavior in ("ppo", "memory", "poca", "sac", "dqn"):
            self.possible_agents += [f"{behavior}_0", f"{behavior}_1"]

    def _judge(self, actions):
        leaves = {agent: bool(self._step == 3 or self._rng.random() < 0.2) for agent in self.agents}
        rewards = {agent: float(actions[agent]) for agent in self.agents}
        return rewards, leaves


class Mirror(gymnasium.Env):
    """Shows and pays its parameter `level`.

    If there is a file named `exit`, `raise` or `hang`, the first process to delete it does that.
    """

    observation_space = spaces.Box(0, 100, (1,))
    action_space = spaces.Discrete(2)
    level = 0.0

    def reset(self, seed=None, options=None):
        self.steps = 0
        return np.float32([self.level]), {}

    def step(self, action):
        if claim("exit"):
            os._exit(1)
        if claim("raise"):
            raise RuntimeError("the mirror cracked")
        if claim("hang"):
            time.sleep(600)
        self.steps += 1
        return np.float32([self.level]), self.level, self.steps == 5, False, {}


def claim(name):
    """Delete a file, and return whether this process was the one to do so."""
    try:
        Path(name).unlink()
    except FileNotFoundError:
        return False
    return True


def first_legal(observation, mask):
    return int(mask.argmax())
