import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from sparring.config import Sampler
from sparring.envs import TERMINATED, TRUNCATED
from sparring.errors import EnvError, TrainerConfigError


class Counter(gymnasium.Env):
    """Counts its steps in one reused array, pays 1 for each, and ends at 2."""

    observation_space = spaces.Box(0, 9, (1,))
    action_space = spaces.Discrete(3)

    def __init__(self, terminates=True, truncates=False):
        self.count = np.zeros(1, np.float32)
        self.flags = (terminates, truncates)
        self.received = []
        self.reward = 1.0
        self.info = {}
        self.step_size = 1

    def reset(self, *, seed=None, options=None):
        self.count[:] = 0
        return self.count, self.info

    def step(self, action):
        self.received.append(action)
        self.count += self.step_size
        terminated, truncated = (flag and self.count[0] >= 2 for flag in self.flags)
        return self.count, self.reward, terminated, truncated, self.info


def counter(**attributes):
    """A factory for Counters that have these attributes."""

    def factory():
        env = Counter()
        vars(env).update(attributes)
        return env

    return factory


def test_no_filler_step_comes_between_episodes(make, act):
    env = make("gymnasium", Counter)
    env.reset(0)
    steps = [act(env, 0) for _ in range(4)]
    assert [(step.ended or step.deciding)["agent"].reward[0] for step in steps] == [1, 1, 1, 1]
    scores = [[result.scores for result in step.results] for step in steps]
    assert scores == [[], [{0: 2}], [], [{0: 2}]]
    assert steps[1].deciding["agent"].reward.tolist() == [0]


def test_the_last_observation_survives_a_reset_that_reuses_its_array(make, act):
    env = make("gymnasium", Counter)
    env.reset(0)
    first = act(env, 0)
    last = act(env, 0)
    rows = first.deciding["agent"], last.ended["agent"], last.deciding["agent"]
    assert [agents.obs[0].item() for agents in rows] == [1, 2, 0]


@pytest.mark.parametrize(("terminates", "status"), [(False, TRUNCATED), (True, TERMINATED)])
def test_termination_beats_a_time_limit(make, act, terminates, status):
    env = make("gymnasium", Counter, args={"terminates": terminates, "truncates": True})
    env.reset(0)
    act(env, 0)
    assert act(env, 0).ended["agent"].status.tolist() == [status]


def test_each_copy_has_a_stream_of_its_own_whatever_their_number(make):
    def starts(seed, copies):
        env = make("gymnasium", "CartPole-v1", copies)
        return env.reset(seed).deciding["agent"].obs[0].tolist()

    assert starts(0, 2) == starts(0, 3)[:2]
    assert len({tuple(row) for row in starts(0, 2) + starts(1, 2)}) == 4


def test_a_discrete_space_keeps_its_offset(make, act):
    env = make("gymnasium", counter(action_space=spaces.Discrete(3, start=-1)))
    env.reset(0)
    for choice in range(3):
        act(env, choice)
    assert env.envs[0].received == [-1, 0, 1]


def test_continuous_actions_span_the_bounds(make, act):
    env = make("gymnasium", counter(action_space=spaces.Box(0, 1, (3,))))
    env.reset(0)
    act(env, continuous=[[-1, 0, 1]])
    assert env.envs[0].received[0].tolist() == [0, 0.5, 1]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"reward": np.nan}, "reward of 'agent' in copy 1"),
        ({"step_size": np.inf}, "observation of 'agent' in copy 1"),
        ({"count": np.zeros(2, np.float32)}, r"'agent' in copy 1.*shape \[2\], not \[1\]"),
        ({"info": {"action_mask": np.zeros(3)}}, "mask of 'agent' in copy 1 .* allows no action"),
        ({"info": {"action_mask": np.ones(1)}}, "mask must be 3 zeros and ones"),
        ({"received": None}, r"crashed with AttributeError.*test_env.py, line"),
    ],
)
def test_a_faulty_env_is_named(make, act, fault, message):
    env = make("gymnasium", Counter, 2)
    env.reset(0)
    vars(env.envs[1]).update(fault)
    with pytest.raises(EnvError, match=message):
        act(env, 0, 0)


@pytest.mark.parametrize("choice", [-1, 1, 3])
def test_an_illegal_action_never_reaches_the_env(make, act, choice):
    env = make("gymnasium", counter(action_masks=lambda: [True, False, True]))
    env.reset(0)
    with pytest.raises(EnvError, match=rf"\[{choice}\] of 'agent' in copy 0 .* is illegal"):
        act(env, choice)
    assert env.envs[0].received == []


def test_a_mask_in_info_is_used(make):
    env = make("gymnasium", "Taxi-v4" if "Taxi-v4" in gymnasium.registry else "Taxi-v3")
    mask = env.reset(0).deciding["agent"].mask[0]
    taxi = env.envs[0].unwrapped
    assert mask.tolist() == taxi.action_mask(taxi.s).astype(bool).tolist() != [True] * 6


def test_wrappers_apply_in_order_with_their_args(make):
    wrappers = [
        {"id": "FrameStackObservation", "args": {"stack_size": 3}},
        "gymnasium.wrappers:FlattenObservation",
    ]
    env = make("gymnasium", "CartPole-v1", wrappers=wrappers)
    assert env.envs[0].observation_space.shape == (3 * 4,)


def test_a_parameter_takes_effect_with_the_next_episode(make, act):
    env = make("gymnasium", Counter, wrappers=["OrderEnforcing"])
    env.reset(0)
    env.set_parameters({"reward": Sampler(value=5.0)})
    assert [result.scores[0] for _ in range(4) for result in act(env, 0).results] == [2, 10]


def test_parameters_are_drawn_for_each_copy_and_episode(make):
    env = make("gymnasium", "CartPole-v1", 3)
    env.set_parameters({"length": Sampler(sampler_type="uniform", min_value=2, max_value=3)})
    env.reset(0)
    lengths = {copy.unwrapped.length for copy in env.envs}
    assert len(lengths) == 3
    assert all(2 <= length <= 3 for length in lengths)


@pytest.mark.parametrize(("value", "kind"), [(3.0, int), (2.5, float)])
def test_an_int_attribute_stays_an_int_unless_that_would_round(make, value, kind):
    env = make("gymnasium", Counter)
    env.set_parameters({"step_size": Sampler(value=value)})
    env.reset(0)
    assert env.envs[0].step_size == value
    assert type(env.envs[0].step_size) is kind


@pytest.mark.parametrize(
    ("name", "message"), [("gravty", "Did you mean 'gravity'"), ("step", "It has: force_mag")]
)
def test_an_unknown_parameter_is_refused(make, name, message):
    with pytest.raises(TrainerConfigError, match=message):
        make("gymnasium", "CartPole-v1").set_parameters({name: Sampler(value=1.0)})
