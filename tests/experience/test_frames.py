import tracemalloc

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring.envs import DECIDING
from sparring.experience import Replay, Rollout

SIDE = 32


def frame(number):
    return np.random.default_rng(number).integers(256, size=(SIDE, SIDE), dtype=np.uint8)


def stack(tick):
    return np.stack([frame(tick + offset) for offset in range(4)])


def rollout(first, last):
    """One agent's rows, each of which shows the frames from its tick on."""
    tick = np.arange(first, last + 1)
    count = len(tick)
    return Rollout(
        obs=(np.stack([stack(each) for each in tick]),),
        mask=None,
        next=np.append(np.arange(1, count), -1),
        status=np.full(count, DECIDING),
        tick=tick,
        **dict.fromkeys(["memory", "continuous", "discrete"], np.zeros((count, 0))),
        **dict.fromkeys(["log_prob", "reward", "group_reward", "terminated"], np.zeros(count)),
        **dict.fromkeys(["slot", "group"], np.zeros(count, int)),
    )


def assert_shows_what_came(replay):
    held = replay.rollout
    rows = np.arange(len(replay))
    assert np.array_equal(held.obs[0].take(rows, axis=0), [stack(held.tick[row]) for row in rows])


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 12), min_size=1, max_size=6), st.integers(2, 20), st.integers(2, 20))
def test_what_is_read_is_what_came_whatever_was_overwritten_or_resized(lengths, capacity, resized):
    replay = Replay(capacity)
    ends = np.cumsum(lengths)
    for length, end in zip(lengths, ends, strict=True):
        replay.add(rollout(end - length, end))
    assert_shows_what_came(replay)

    loaded = Replay(resized)
    loaded.load_state_dict(replay.state_dict())
    loaded.add(rollout(ends[-1], ends[-1] + 1))
    assert_shows_what_came(loaded)


def test_a_step_costs_one_frame_and_overwritten_frames_are_freed():
    rollouts = [rollout(start, start + 10) for start in range(0, 1500, 10)]
    replay = Replay(500)
    tracemalloc.start()
    for each in rollouts:
        replay.add(each)
    held_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held_bytes < 1.5 * 500 * SIDE**2  # Whole stacks would take 4.
    assert len(replay.state_dict()["rows"]["obs_0"]["frames"]) == 500 + 3


def test_a_state_with_whole_stacks_loads():
    replay = Replay(9)
    replay.add(rollout(0, 5))
    state = replay.state_dict()
    state["rows"]["obs_0"] = rollout(0, 5).obs[0]
    del state["oldest_place"]

    loaded = Replay(9)
    loaded.load_state_dict(state)
    assert_shows_what_came(loaded)


@pytest.mark.parametrize(
    "read",
    [
        lambda obs: obs[2],
        lambda obs: obs[1:3, -1],
        lambda obs: obs[np.array([[0, 1], [3, -1]])],
        lambda obs: obs[np.arange(6) < 2, :, 0],
        lambda obs: obs[..., 0],
        lambda obs: obs / 255,
        lambda obs: obs.mean(0),
        lambda obs: np.array(obs.shape),
    ],
)
def test_the_column_reads_like_an_array(read):
    given = rollout(0, 4)
    given = attrs.evolve(given, obs=(given.obs[0].astype(np.float32),))
    replay = Replay(5)
    replay.add(given)
    with_padding = np.concatenate([given.obs[0], np.zeros_like(given.obs[0][:1])])
    assert np.array_equal(read(replay.rollout.obs[0]), read(with_padding))
