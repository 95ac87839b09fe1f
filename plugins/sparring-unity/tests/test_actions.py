import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring.envs import Actions
from sparring_unity.actions import encode_actions
from sparring_unity.messages import Action


@pytest.mark.parametrize("size", [1, 31, 32, 4096])  # From 128 bytes on, a length takes more bytes.
def test_each_agent_gets_its_own_row_of_floats(wire, size):
    continuous = np.arange(2 * size).reshape(size, 2).T / 4  # Neither float32 nor contiguous.
    encoded = encode_actions(Actions(continuous, np.array([[0], [1]])), with_old_values=False)
    assert [wire.read_action(action) for action in encoded] == [
        {"old": [], "continuous": continuous[0].tolist(), "discrete": [0]},
        {"old": [], "continuous": continuous[1].tolist(), "discrete": [1]},
    ]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(0, 20_000), min_size=3, max_size=3), min_size=1))
def test_choices_of_any_size_arrive_in_order(choices):
    actions = Actions(np.zeros((len(choices), 0), np.float32), np.array(choices))
    received = [Action.FromString(data) for data in encode_actions(actions, with_old_values=False)]
    assert [list(action.discrete) for action in received] == choices


def test_an_old_player_gets_its_choices_as_floats_too(wire):
    actions = Actions(np.zeros((2, 0), np.float32), np.array([[0, 3], [2, 0]]))
    encoded = encode_actions(actions, with_old_values=True)
    assert [wire.read_action(action) for action in encoded] == [
        {"old": [0.0, 3.0], "continuous": [], "discrete": [0, 3]},
        {"old": [2.0, 0.0], "continuous": [], "discrete": [2, 0]},
    ]
