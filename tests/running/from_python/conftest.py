import gymnasium
import numpy as np
import pytest

import sparring

SMALL = {
    "hyperparameters": {"batch_size": 32, "buffer_size": 64, "num_epoch": 1},
    "network_settings": {"hidden_units": 8},
    "max_steps": 320,
    "summary_freq": 64,
}


@pytest.fixture
def counter():
    """A class that no other process could import. Step i of an episode pays `pay`, and shows i."""

    class Counter(gymnasium.Env):
        observation_space = gymnasium.spaces.Box(0, 100, (1,), np.float32)
        action_space = gymnasium.spaces.Discrete(2)

        def __init__(self, pay=1.0, length=4):
            self.pay = pay
            self.length = length
            self.steps_taken = 0
            self.is_closed = False

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.count = 0
            return np.zeros(1, np.float32), {}

        def step(self, action):
            self.count += 1
            self.steps_taken += 1
            observation = np.array([self.count], np.float32)
            return observation, self.pay, self.count == self.length, False, {}

        def close(self):
            self.is_closed = True

    return Counter


@pytest.fixture
def small():
    """Train five updates of a config that has no environment. `keys` go in its behavior."""

    def small(keys=None, environment=None, **arguments):
        config = {"behaviors": {"agent": SMALL}, "stats_writers": ["jsonl"]}
        overrides = {"behaviors.agent": keys or {}}
        if environment:
            overrides["environment"] = environment
        return sparring.train(config, overrides=overrides, **{"seed": 1, **arguments})

    return small
