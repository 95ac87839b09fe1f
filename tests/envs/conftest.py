import sys
import types

import numpy as np
import pytest

from sparring.config import load_config
from sparring.discovery import discover
from sparring.envs import Actions, EnvContext
from sparring.testing.env_check import random_actions


@pytest.fixture(scope="session")
def registry():
    return discover()


@pytest.fixture
def make(registry, monkeypatch):
    """Build an env as a config would. `id` may be a class or a function."""
    module = types.ModuleType("test_factories")
    monkeypatch.setitem(sys.modules, module.__name__, module)

    def make(type, id, copies=1, behaviors=None, **keys):
        if callable(id):
            module.factory, id = id, "test_factories:factory"
        source = {"environment": {"type": type, "id": id, "copies": copies, **keys}}
        config = load_config(source | ({"behaviors": behaviors} if behaviors else {}), registry)
        return config.environment.build(EnvContext(config=config))

    return make


@pytest.fixture
def act():
    """Step an env of one behavior, with one choice (or a list of them) for each deciding agent."""

    def act(env, *choices, continuous=None):
        (name,) = env.specs
        count = len(choices or continuous)
        discrete = np.array(choices, np.int64).reshape(count, -1)
        return env.step({name: Actions(np.array(continuous or [], np.float32).reshape(count, -1), discrete)})

    return act


@pytest.fixture
def play():
    """The Steps of random play, from a reset or from `start`."""

    def play(env, count, seed=0, start=None):
        rng, steps = np.random.default_rng(seed), [start or env.reset(seed)]
        for _ in range(count):
            steps.append(env.step(random_actions(env.specs, steps[-1], rng)))
        return steps

    return play
