"""The seed of a reset reaches each source of chance in an env."""

import random
import sys

import cloudpickle
import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from sparring.config import Sampler
from sparring.seeds import derive_seed
from sparring.training import Collector

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # A worker cannot import a test.

OWN_SEED = Sampler(sampler_type="uniform", seed=7)


class Dice(gymnasium.Env):
    """Shows a number from one source of chance, for two steps."""

    def __init__(self, source="parameter"):
        self.observation_space = spaces.Box(0, 1, (1,))
        self.action_space = spaces.Box(0, 1, (1,))
        self.source = source
        self.level = 0.0

    def throw(self):
        sources = {
            "parameter": lambda: self.level,
            "observation_space": self.observation_space.sample,
            "action_space": self.action_space.sample,
            "globals": lambda: (random.random() + np.random.rand()) / 2,
        }
        return sources[self.source]()

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return self.throw(), {}

    def step(self, action):
        self.time += 1
        return self.throw(), 0.0, self.time == 2, False, {}


def seen(steps):
    return [agents.obs[0].tolist() for step in steps for agents in step.deciding.values()]


def values(steps):
    return set(np.ravel(seen(steps)).tolist())


@pytest.mark.parametrize(
    ("source", "workers"),
    [
        ("parameter", 0),
        ("parameter", 2),
        ("observation_space", 0),
        ("action_space", 0),
        ("globals", 2),
    ],
)
def test_a_seed_repeats_its_values_and_another_gives_others(make, play, source, workers):
    env = make("gymnasium", Dice, 2, args={"source": source}, workers=workers)
    env.set_parameters({"level": OWN_SEED})
    first, other, again = (play(env, 3, seed) for seed in (1, 2, 1))
    env.close()
    assert seen(first) == seen(again)
    assert len(values(first)) >= 2 * 2  # Copies times episodes.
    assert values(first).isdisjoint(values(other))


def test_an_episode_that_samples_its_spaces_resumes(make, play):
    env = make("gymnasium", Dice, args={"source": "action_space"})
    play(env, 5)
    fresh = make("gymnasium", Dice, args={"source": "action_space"})
    assert fresh.load_state_dict(env.state_dict()) is not None


def drawn_from_own_seed(episode):
    return np.float32(np.random.default_rng(derive_seed(7, "level", 0, episode)).uniform())


def test_training_starts_from_a_samplers_own_seed_alone_and_a_restart_moves_on(make):
    env = make("gymnasium", Dice)
    env.set_parameters({"level": OWN_SEED})
    collector = Collector(env, seed=-1)  # That of a config which names none.
    assert values([collector.step]) == {drawn_from_own_seed(0)}
    collector.restart()
    assert values([collector.step]) != {drawn_from_own_seed(0)}


def test_a_run_stored_when_draws_ignored_the_reset_goes_on_with_them(make, play):
    env = make("gymnasium", Dice)
    env.set_parameters({"level": OWN_SEED})
    env.reset(1)
    state = env.state_dict()
    del state["draws_follow_resets"]
    env.load_state_dict(state)
    start = env.load_state_dict(env.state_dict())  # It also outlasts the next save.
    assert values(play(env, 2, start=start)[-1:]) == {drawn_from_own_seed(1)}


@pytest.mark.parametrize(
    ("game", "steps"),
    [
        ("negotiation", 20),
        ("negotiation(rng_seed=5)", 20),
        ("zerosum(game=negotiation())", 20),
        ("bridge_uncontested_bidding", 2),
    ],
)
def test_a_game_that_samples_its_own_chance_follows_the_seed(make, play, game, steps):
    env = make("openspiel", game, 2)
    assert seen([env.reset(1)]) != seen([env.reset(2)])
    assert seen(play(env, steps)) == seen(play(env, steps))
    assert make("openspiel", game, 2).load_state_dict(env.state_dict()) is not None


def test_a_games_own_seed_still_counts(make):
    starts = [seen([make("openspiel", f"negotiation(rng_seed={n})").reset(1)]) for n in (1, 2)]
    assert starts[0] != starts[1]
