"""What a Gymnasium env returns either arrives as it was meant, or is named in a message."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring.envs import TERMINATED, codec_for
from sparring.envs.notices import notices_once
from sparring.envs.spaces.describe import describe
from sparring.envs.spaces.masks import flat_mask
from sparring.errors import EnvError, InputError
from sparring.specs import ActionSpec

PAIR = spaces.Box(-np.inf, np.inf, (2,))
BYTES = spaces.Box(0, 255, (64, 2, 1), np.uint8)
CHOICE = spaces.Discrete(3)


class Scripted(gymnasium.Env):
    """Returns the fields that it is given from each step. A callable one is given the time."""

    def __init__(self, sees=PAIR, does=CHOICE, **fields):
        self.observation_space = sees
        self.action_space = does
        sees.seed(0)
        self.start = sees.sample()
        usual = {"reward": 0.0, "terminated": False, "truncated": False, "info": {}}
        self.fields = {"observation": self.start, **usual, **fields}
        self.time = 0

    def reset(self, *, seed=None, options=None):
        return self.start, {}

    def step(self, action):
        self.time += 1
        self.received = action
        return tuple(each(self.time) if callable(each) else each for each in self.fields.values())


@pytest.fixture
def last_step(make, play):
    """The last of some steps of a Scripted env."""

    def last_step(steps=1, **fields):
        return play(make("gymnasium", lambda: Scripted(**fields)), steps)[-1]

    return last_step


@pytest.mark.parametrize(
    "reward",
    [2, np.int8(2), np.float16(2), np.array(2.0), np.array([[2]]), [2.0], torch.tensor([2.0])],
)
def test_one_number_in_any_form_is_a_reward(last_step, reward):
    assert last_step(reward=reward).deciding["agent"].reward.tolist() == [2]


@pytest.mark.parametrize("flag", [np.True_, 1, 1.0, np.array([True]), [True]])
def test_one_truth_in_any_form_is_a_flag(last_step, flag):
    assert last_step(terminated=flag).ended["agent"].status.tolist() == [TERMINATED]


def test_a_false_flag_in_a_list_ends_nothing(last_step):
    assert not last_step(terminated=[False], truncated=None).ended


@pytest.mark.parametrize(
    "observation", [[1, 2], np.array([1, 2]), np.array([1, 2], object), torch.tensor([1.0, 2.0])]
)
def test_real_numbers_in_any_form_are_an_observation(last_step, observation):
    (seen,) = last_step(observation=observation).deciding["agent"].obs
    assert (seen.tolist(), seen.dtype) == ([[1, 2]], np.float32)


def test_bytes_may_come_as_wider_numbers(last_step):
    step = last_step(sees=BYTES, observation=np.full(BYTES.shape, 255.0))
    (seen,) = step.deciding["agent"].obs
    assert (np.unique(seen).tolist(), seen.dtype) == ([255], np.uint8)


def masked(mask):
    return {"info": {"action_mask": mask}}


def bytes_of(value):
    return {"sees": BYTES, "observation": np.full(BYTES.shape, value)}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"reward": [1.0, 2.0]}, r"reward of 'agent' in copy 0 .* one real number.*\[1.0, 2.0\]"),
        ({"reward": np.ones(3)}, r"reward .* one real number.*shape \[3\]"),
        ({"reward": None}, "reward .* one real number, and is None"),
        ({"reward": np.complex64(1j)}, "reward .* one real number, and is 1j"),
        ({"reward": {"speed": 1}}, "reward .* one real number.*speed"),
        ({"reward": -np.inf}, "reward .* holds -inf"),
        ({"reward": 1e300}, r"reward .* holds 1e\+300, and must be finite as a float32"),
        ({"terminated": [False, False]}, r"`terminated` .* True or False, and is \[False, False\]"),
        ({"terminated": "False"}, "`terminated` .* and is 'False'"),
        ({"terminated": 0.5}, "`terminated` .* and is 0.5"),
        ({"truncated": {}}, "`truncated` .* and is {}"),
        ({"info": [1]}, r"info of 'agent' .* must be a dict, and is \[1\]"),
        ({"observation": None}, "'observation' must hold real numbers, and is None"),
        ({"observation": [1, None]}, r"must hold real numbers, and is \[1, None\]"),
        ({"observation": np.array([1j, 2])}, "real numbers, and is an array of complex128"),
        ({"observation": np.array(["a", "b"])}, "real numbers, and is an array of <U1"),
        ({"observation": [[1], [1, 2]]}, "'observation' must hold real numbers"),
        ({"observation": np.float32(1)}, r"has shape \[\], not \[2\]"),
        ({"observation": np.array([0, 1e300])}, r"holds 1e\+300, which is too large"),
        ({"observation": np.array([0, np.nan])}, "observation of 'agent' .* holds NaN"),
        (bytes_of(0.5), "float64 values from 0.5 to 0.5, and its space declares bytes"),
        (bytes_of(256), "values from 256 to 256, and its space declares bytes"),
        (bytes_of(-1), "values from -1 to -1"),
        (bytes_of(np.nan), "values from nan to nan"),
        (
            {"sees": spaces.Dict(room=CHOICE), "observation": {"room": 3}},
            "in 'room', 3 is not a whole number from 0 to 2",
        ),
        (
            {"sees": spaces.Dict(place=PAIR), "observation": {"place": [0, np.inf]}},
            "observation 'place' of 'agent' .* holds inf",
        ),
        (masked(np.array([0, -np.inf, 0])), "mask must be 3 zeros and ones, and holds -inf"),
        (masked(np.array([1, np.nan, 0])), "mask .* holds nan"),
        (masked(np.int8([1, -1, 1])), "mask .* holds -1"),
        (masked([0, 1, 2]), "mask .* holds 2"),
        (masked([0.5, 0.5, 0]), "mask .* holds 0.5"),
        (masked({0, 2}), "mask must be 3 zeros and ones, and is {0, 2}"),
        (
            {"does": spaces.MultiDiscrete([2, 3]), **masked(([1, 1, 0], [1, 1]))},
            r"lengths \[3, 2\], and the branches have \[2, 3\]",
        ),
        (
            {"does": spaces.MultiDiscrete([2, 2, 2]), **masked(np.ones((2, 3)))},
            r"lengths \[3, 3\], and the branches have \[2, 2, 2\]",
        ),
    ],
)
def test_a_field_that_cannot_be_read_is_named_with_what_came(last_step, fields, message):
    with pytest.raises(EnvError, match=message):
        last_step(**fields)


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.sampled_from([0, 1, 1, 1, 2, -1]), min_size=3, max_size=3),
    st.sampled_from([np.int8, np.int64, np.float16, np.float64]),
)
def test_a_mask_is_taken_exactly_if_it_is_zeros_and_ones(values, dtype):
    mask = np.array(values, dtype)
    spec = ActionSpec(branches=[3])
    if set(values) <= {0, 1}:
        assert flat_mask(mask, spec, None).tolist() == values
    else:
        with pytest.raises(ValueError, match="zeros and ones"):
            flat_mask(mask, spec, None)


def test_a_trained_agent_refuses_what_training_does():
    codec = codec_for(describe(BYTES, CHOICE, {}))
    with pytest.raises(InputError, match="declares bytes"):
        codec.encode(np.full(BYTES.shape, 0.5))
    with pytest.raises(InputError, match="holds -inf"):
        codec.encode(BYTES.low, [0, 0, -np.inf])


class OldStep(Scripted):
    def step(self, action):
        return self.start, 0.0, False, {}


class OldReset(Scripted):
    def reset(self, seed=None, options=None):
        return self.start  # Its two numbers would unpack as an observation and an info.


class Seedless(Scripted):
    def reset(self):
        return self.start


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (OldStep, "step must return the 5 values .* returned 4. In the older API"),
        (lambda: gymnasium.wrappers.TimeLimit(OldStep(), 9), "In the older API"),
        (OldReset, r"reset must return \(observation, info\).* shape \[2\]"),
        (Seedless, r"Define it as `reset\(self, seed=None"),
    ],
)
def test_the_older_api_is_recognised(make, play, factory, message):
    with pytest.raises(EnvError, match=message):
        play(make("gymnasium", factory), 1)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (
            {"observation": lambda time: np.array([0, 1.7e9 + time])},
            "'observation' loses precision as float32. Its values from 1700000001 to 1700000015",
        ),
        ({"observation": np.array([0, 2**24 + 1])}, "16777217 becomes 16777216"),
        (bytes_of(100.5), "loses precision as uint8. 100.5 becomes 100"),
        ({"reward": lambda time: 1e9 + time % 2}, "The reward loses precision as float32"),
        ({"reward": 1e-60}, "1e-60 becomes 0"),
        ({"reward": 1e30}, "The reward is so large that learning may overflow. It was 1e+30"),
        ({"observation": np.float32([0, 3e38])}, "The observation is so large"),
        (masked([1, 1, 0]), "an action mask for some decisions, and none for others"),
    ],
)
def test_values_that_a_network_cannot_use_get_one_warning(last_step, caplog, fields, message):
    last_step(steps=20, **fields)
    (warning,) = caplog.messages
    assert message in warning


def test_ordinary_float64_values_get_no_warning(last_step, caplog):
    last_step(
        steps=20,
        observation=lambda time: np.array([1 + 1e-10 * time, 1e6 + 10.1 * time]),
        reward=lambda time: 1e-60 if time % 2 else 0.1,
    )
    assert caplog.messages == []


def test_a_run_hears_a_notice_once_from_all_of_its_envs(last_step, caplog):
    with notices_once():
        last_step(reward=1e30)
        last_step(reward=2e30)
    assert len(caplog.messages) == 1


@pytest.mark.parametrize(
    ("space", "bounds"),
    [
        (spaces.Box(0, np.inf, (1,), np.int64), [0, 2]),
        (spaces.Box(-np.inf, 5, (1,), np.int32), [3, 5]),
        (spaces.Box(-np.inf, np.inf, (1,), np.int8), [-1, 1]),
        (spaces.Box(0, np.iinfo(np.uint64).max, (1,), np.uint64), [0, 2]),
        (spaces.Box(0, 255, (1,), np.uint8), [0, 255]),
    ],
)
def test_integer_actions_without_a_bound_get_a_small_range(make, act, caplog, space, bounds):
    env = make("gymnasium", lambda: Scripted(does=space))
    env.reset(0)
    for end, bound in zip([-1, 1], bounds, strict=True):
        act(env, continuous=[[end]])
        assert env.envs[0].received.tolist() == [bound]
    assert ("lacks bounds" in caplog.text) == (bounds != [0, 255])


class Batched(gymnasium.vector.VectorEnv):
    """Two copies that return the fields that they are given."""

    single_observation_space = PAIR
    single_action_space = CHOICE
    num_envs = 2

    def __init__(self, **fields):
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        flags = {"terminated": np.zeros(2, bool), "truncated": np.zeros(2, bool)}
        self.fields = {"observation": np.ones((2, 2)), "reward": np.ones(2), **flags, "info": {}}
        self.fields |= fields

    def reset(self, *, seed=None, options=None):
        return np.zeros((2, 2)), {}

    def step(self, actions):
        return tuple(value for value in self.fields.values() if value is not None)


def test_a_vector_env_may_give_columns(make, play):
    batched = Batched(reward=np.array([[1], [2]]), terminated=np.array([[0.0], [1.0]]))
    step = play(make("gymnasium", lambda num_envs: batched, 2, vectorized=True), 1)[-1]
    assert step.deciding["agent"].reward.tolist() == [1]
    assert step.ended["agent"].reward.tolist() == [2]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"reward": np.ones(3)}, r"2 rewards, .* shape \[3\]"),
        ({"reward": np.ones((2, 2))}, r"2 rewards, .* shape \[2, 2\]"),
        ({"reward": np.array([0, 1e300])}, r"reward of 'agent' in copy 1 .* 1e\+300"),
        ({"truncated": np.full(2, 0.5)}, "2 flags `truncated`"),
        ({"truncated": None}, "older API"),
        ({"info": [{}, {}]}, "one dict for all copies"),
        ({"observation": np.full((2, 2), 1j)}, "real numbers"),
        (masked(np.array([[1, 1, 1], [0, -np.inf, 0]])), "copy 1 .* holds -inf"),
        (masked(np.ones((1, 3))), "2 action masks"),
    ],
)
def test_a_vector_env_is_checked_alike(make, play, fields, message):
    env = make("gymnasium", lambda num_envs: Batched(**fields), 2, vectorized=True)
    with pytest.raises(EnvError, match=message):
        play(env, 1)
