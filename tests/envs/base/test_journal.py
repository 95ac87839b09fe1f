import gymnasium
import numpy as np
import pytest

from sparring.config import Sampler
from sparring.envs.base import journal


def observations(steps):
    arrays = []
    for step in steps:
        parts = []
        for agents in step.deciding.values():
            parts += [part.tolist() for part in agents.obs]
        arrays.append(parts)
    return arrays


def resumed(build, env):
    """A new env that has loaded the state of `env`, and what loading it returned."""
    fresh = build()
    fresh.reset(99)
    return fresh, fresh.load_state_dict(env.state_dict())


@pytest.mark.parametrize(
    ("type", "id", "keys"),
    [
        ("gymnasium", "CartPole-v1", {}),
        ("gymnasium", "LunarLander-v3", {"args": {"continuous": True}}),
        ("openspiel", "backgammon", {}),
        ("pettingzoo", "mpe/simple_speaker_listener-v4", {"api": "aec"}),
    ],
)
def test_an_env_resumed_twice_goes_on_as_the_unbroken_one(make, play, type, id, keys):
    if id.startswith("Lunar"):
        pytest.importorskip("Box2D")
    env = make(type, id, 3, **keys)
    copy = env
    last = play(env, 70)[-1]
    for _ in range(2):
        copy, step = resumed(lambda: make(type, id, 3, **keys), copy)
        steps = play(env, 3, start=last)
        assert observations(play(copy, 3, start=step)) == observations(steps)
        last = steps[-1]


def test_a_running_episode_keeps_the_parameters_that_it_began_with(make, play):
    env = make("gymnasium", "CartPole-v1")
    env.set_parameters({"gravity": Sampler(value=3.0)})
    play(env, 3)
    fresh = make("gymnasium", "CartPole-v1")
    fresh.set_parameters({"gravity": Sampler(value=20.0)})
    fresh, step = resumed(lambda: fresh, env)
    assert step is not None
    assert fresh.envs[0].unwrapped.gravity == 3


class Unseeded(gymnasium.Wrapper):
    def __init__(self):
        super().__init__(gymnasium.make("CartPole-v1"))

    def reset(self, *, seed=None, options=None):
        return self.env.reset()


def test_an_env_that_ignores_its_seed_says_that_it_cannot_resume(make, play):
    env = make("gymnasium", Unseeded)
    play(env, 3)
    fresh, step = resumed(lambda: make("gymnasium", Unseeded), env)
    assert step is None
    assert np.isfinite(play(fresh, 2)[-1].deciding["agent"].obs[0]).all()


def test_another_number_of_copies_cannot_resume(make, play):
    env = make("gymnasium", "CartPole-v1", 2)
    play(env, 3)
    assert resumed(lambda: make("gymnasium", "CartPole-v1", 3), env)[1] is None


def test_an_endless_episode_is_not_kept(make, play, monkeypatch):
    monkeypatch.setattr(journal, "MAX_STEPS", 100)
    env = make("gymnasium", "sparring.testing:Memory", args={"length": 10**9})
    play(env, 300)
    assert len(env._journal._steps) < 64
    assert resumed(lambda: make("gymnasium", "sparring.testing:Memory"), env)[1] is None
