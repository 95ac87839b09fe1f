"""Agents learn from what the wrappers pay, and scores count what the env itself does."""

import functools
import sys

import cloudpickle
import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import TransformReward

from sparring import testing
from sparring.training import Collector, Plan, RandomActor

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # A worker cannot import a test.


class Wage(gymnasium.Env):
    """Pays `wage` in each of three steps."""

    observation_space = spaces.Discrete(1)
    action_space = spaces.Discrete(2)

    def __init__(self, wage=2.0):
        self.wage = wage

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        return 0, self.wage, self.time == 3, False, {}


class Tenfold(gymnasium.Wrapper):
    """No RewardWrapper, and it reaches into the layer beneath it."""

    def step(self, action):
        observation, _, *rest = self.env.step(action)
        return observation, 10 * self.env.wage, *rest


class Rebuilding(Tenfold):
    def reset(self, **arguments):
        self.env = Wage()
        return self.env.reset(**arguments)


class Holder(Wage):
    """An env of its own that holds another, and so a wrapper only if a config lists it."""

    def __init__(self, env):
        self.env = env

    def reset(self, **arguments):
        return self.env.reset(**arguments)

    step = Tenfold.step


def scores(steps):
    return {result.scores[0] for step in steps for result in step.results}


@pytest.mark.parametrize(
    ("factory", "keys", "score"),
    [
        (Wage, {"wrappers": [f"{__name__}:Tenfold"]}, 6),
        (Wage, {"wrappers": [f"{__name__}:Tenfold"], "workers": 2}, 6),
        (Wage, {"wrappers": [f"{__name__}:Tenfold"], "scores": "wrapped"}, 60),
        (Wage, {"wrappers": [f"{__name__}:Holder"]}, 6),
        (lambda: Holder(Wage()), {}, 60),
        (lambda: Rebuilding(Wage()), {}, 6),
        (lambda: TransformReward(TransformReward(Wage(), np.square), lambda r: 5 * r), {}, 6),
        # Beneath the first wrapper, there is no one number to count.
        (lambda: TransformReward(TransformReward(Wage([1, 3]), sum), lambda r: 5 * r), {}, 12),
    ],
)
def test_a_learner_gets_the_wrapped_rewards_and_the_own_score(make, factory, keys, score):
    env = make("gymnasium", factory, 2, **keys)
    actors = {"agent": RandomActor(env.specs["agent"])}
    plan = Plan(actors=actors, seats={"agent": "agent"}, rows={"agent": 12})
    harvest = Collector(env, seed=0).collect(plan)
    env.close()
    rollout = harvest.rollouts["agent"]
    assert set(rollout.reward[rollout.transitions].tolist()) == {20}
    assert harvest.episodes["agent"].reward.tolist() == [score] * 4


def test_the_user_is_told_once_unless_the_config_has_chosen(make, play, caplog):
    assert scores(play(make("gymnasium", lambda: Tenfold(Wage()), scores="own"), 6)) == {6}
    assert caplog.messages == []
    play(make("gymnasium", lambda: Tenfold(Wage())), 6)
    (warning,) = caplog.messages
    assert warning.startswith("The wrapper Tenfold changes the rewards. A return of 6 became 60.")


def test_an_env_whose_wrappers_leave_rewards_alone_is_not_measured(make):
    env = make("gymnasium", "CartPole-v1", wrappers=["FlattenObservation"])
    assert env.reset(0).deciding["agent"].own_reward is None


def test_a_measured_env_keeps_the_contract_and_resumes(make):
    build = functools.partial(make, "gymnasium", lambda: Tenfold(Wage()), 2)
    testing.check_env(build, steps=4)
    env = build()
    env.reset(0)
    assert build().load_state_dict(env.state_dict()) is not None


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_copies_of_a_vector_env_are_measured_beneath_all_wrappers(make, play, mode, copies):
    def factory(num_envs):
        return SyncVectorEnv([lambda: Tenfold(Wage())] * num_envs, autoreset_mode=mode)

    clip = {"id": "ClipReward", "args": {"max_reward": 15}}
    steps = play(make("gymnasium", factory, copies, vectorized=True, wrappers=[clip]), 9)
    last = steps[3].ended["agent"]
    assert (last.reward[0], last.own_reward[0]) == (15, 2)
    assert scores(steps) == {6}


def test_wrappers_in_other_processes_are_named(make, caplog):
    def factory(num_envs):
        return AsyncVectorEnv([lambda: Tenfold(Wage())] * num_envs)

    make("gymnasium", factory, vectorized=True).close()
    assert "Scores count rewards as the wrapper Tenfold gives them" in caplog.text


def test_a_wrapper_whose_statistics_are_lost_is_named(make, caplog):
    make("gymnasium", "CartPole-v1", 2, wrappers=["NormalizeObservation"])
    (warning,) = caplog.messages
    assert "network_settings.normalize" in warning
