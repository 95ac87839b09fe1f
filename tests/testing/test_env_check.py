"""The check passes on the built-in adapters, and fails on an env that breaks any one contract."""

import attrs
import numpy as np
import pytest

from sparring.envs import Step
from sparring.testing import ContractError, check_env

TOYS = ["Discrete", "Branches", "Continuous", "Hybrid", "Memory", "Goals", "Entities", "Vision"]
GYMNASIUM_IDS = ["CartPole-v1", "Pendulum-v1", "Taxi-v4", "Blackjack-v1"]
OPENSPIEL_IDS = [
    "leduc_poker",
    "connect_four",
    "goofspiel(num_cards=3)",
    "tiny_hanabi",
    "kuhn_poker(players=3)",
    "cliff_walking",
    "python_kuhn_poker",
    "matrix_rps",
]


@pytest.mark.parametrize(
    ("type", "id", "keys"),
    [
        *[("gymnasium", f"sparring.testing:{name}", {}) for name in TOYS],
        *[("gymnasium", id, {}) for id in GYMNASIUM_IDS],
        ("pettingzoo", "sparring.testing:Teams", {}),
        ("pettingzoo", "sparring.testing:Duel", {"args": {"actions": "branches"}}),
        ("pettingzoo", "sparring.testing:Duel", {"args": {"actions": "hybrid"}}),
        ("pettingzoo", "classic/tictactoe-v3", {}),
        ("pettingzoo", "classic/rps-v2", {}),
        ("pettingzoo", "mpe/simple_tag-v4", {"args": {"max_cycles": 7}}),
        ("pettingzoo", "mpe/simple_speaker_listener-v4", {"api": "aec", "args": {"max_cycles": 4}}),
        *[("openspiel", id, {}) for id in OPENSPIEL_IDS],
    ],
)
def test_built_in_adapters_keep_every_contract(make, type, id, keys):
    check_env(lambda: make(type, id, 2, **keys), steps=17)
    env = make(type, id, **keys)
    fresh = make(type, id, **keys)
    env.reset(0)
    assert fresh.load_state_dict(env.state_dict()) is not None


class Spoiled:
    """A good env, whose Steps pass through `spoil`."""

    def __init__(self, env, spoil):
        self.env = env
        self.spoil = spoil

    def __getattr__(self, name):
        return getattr(self.env, name)

    def step(self, actions):
        return self.spoil(self.env.step(actions))


def with_columns(**changes):
    """A `spoil` that passes columns of the deciding agents through functions."""

    def spoil(step):
        agents = step.deciding["agent"]
        columns = {key: change(getattr(agents, key)) for key, change in changes.items()}
        return attrs.evolve(step, deciding={"agent": attrs.evolve(agents, **columns)})

    return spoil


SHARED_BUFFER = np.zeros(2, np.float32)


def reuse(column):
    SHARED_BUFFER[:] = column
    return SHARED_BUFFER


@pytest.mark.parametrize(
    ("spoil", "contract"),
    [
        (with_columns(reward=np.float64), "reward must be an array of float32"),
        (with_columns(obs=lambda obs: (obs[0] * np.nan,)), "must be finite"),
        (with_columns(mask=np.zeros_like), "allow a choice"),
        (with_columns(slot=np.zeros_like), "Slots are unique"),
        (with_columns(arena=np.flip), "must keep its behavior, arena"),
        (with_columns(team=np.ones_like), "missing from sides"),
        (with_columns(status=np.ones_like), "their status"),
        (with_columns(reward=reuse), "must not write"),
        (with_columns(reward=lambda _: np.random.default_rng().random(2, np.float32)), "same seed"),
        (lambda step: Step(step.ended, step.deciding), "needs a Result"),
        (lambda step: Step({}, step.deciding, step.results), "must have ended"),
    ],
)
def test_check_env_names_the_broken_contract(make, spoil, contract):
    with pytest.raises(ContractError, match=contract):
        check_env(Spoiled(make("gymnasium", "sparring.testing:Discrete", 2), spoil), steps=10)


def test_check_env_notices_a_resume_that_loses_the_episode(make):
    def forgetful():
        env = make("gymnasium", "CartPole-v1")
        env.load_state_dict = lambda state: env.reset(3)
        return env

    with pytest.raises(ContractError, match="load_state_dict"):
        check_env(forgetful, steps=5)
