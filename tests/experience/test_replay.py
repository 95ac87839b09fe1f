from collections import Counter

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring.envs import DECIDING, TERMINATED
from sparring.errors import TrainerConfigError
from sparring.experience import Replay, Rollout


def rollout(*segments, ended=False, slots=None):
    """Each segment lists one agent's ticks, which are also what it saw."""
    tick = np.concatenate(segments)
    count = len(tick)
    last = np.cumsum([len(segment) for segment in segments]) - 1
    following = np.arange(1, count + 1)
    status = np.full(count, DECIDING)
    following[last] = -1
    status[last] = TERMINATED if ended else DECIDING
    return Rollout(
        obs=(tick.astype(np.uint8)[:, None],),
        mask=None,
        discrete=np.zeros((count, 1), np.int64),
        terminated=np.roll(status == TERMINATED, -1),
        next=following,
        status=status,
        slot=np.repeat(slots or range(len(segments)), [len(segment) for segment in segments]),
        tick=tick,
        reward=(tick * (following >= 0)).astype(np.float32),
        **dict.fromkeys(["memory", "continuous"], np.zeros((count, 0), np.float32)),
        **dict.fromkeys(["log_prob", "group_reward", "group"], np.zeros(count)),
    )


def filled(replay, *rollouts):
    for each in rollouts:
        replay.add(each)
    return replay


def steps(replay):
    """Every transition held, as (observation, next observation)."""
    held = replay.rollout
    seen = held.obs[0][:, 0].tolist()
    return sorted((seen[row], seen[held.next[row]]) for row in held.transitions)


def sequences(replay, size=200):
    table = replay.sample(size, np.random.default_rng(0))
    return [tuple(replay.rollout.tick[row[row >= 0]].tolist()) for row in table]


def drawn_ticks(replay):
    return replay.rollout.tick[replay.sample(8, np.random.default_rng(0))].tolist()


def test_a_waiting_row_is_stored_once_and_gets_its_outcome():
    replay = filled(Replay(10), rollout([1, 2]), rollout([2, 3, 4]))
    assert (len(replay), steps(replay)) == (4, [(1, 2), (2, 3), (3, 4)])
    assert replay.rollout.reward[:4].tolist() == [1, 2, 3, 0]


def test_a_new_episode_in_the_same_slot_is_not_joined_to_an_abandoned_one():
    assert steps(filled(Replay(10), rollout([1, 2]), rollout([3, 4]))) == [(1, 2), (3, 4)]


def test_a_row_of_another_slot_at_the_same_tick_is_another_row():
    assert len(filled(Replay(10), rollout([1, 2]), rollout([2, 3], slots=[1]))) == 4


def test_bytes_stay_bytes():
    assert filled(Replay(10), rollout([1, 2])).rollout.obs[0].dtype == np.uint8


def test_a_full_ring_keeps_its_newest_rows():
    replay = filled(Replay(4), *(rollout([tick, tick + 1]) for tick in range(100)))
    assert steps(replay) == [(97, 98), (98, 99), (99, 100)]
    assert (replay.transitions, replay.seen) == (3, 100)


def test_a_rollout_longer_than_the_ring_leaves_its_end():
    assert steps(filled(Replay(3), rollout(range(10)))) == [(7, 8), (8, 9)]


def test_an_agent_that_waited_longer_than_the_ring_lasts_keeps_its_transition():
    busy = [rollout([1], [tick, tick + 1]) for tick in range(10, 20)]
    assert (1, 30) in steps(filled(Replay(5), *busy, rollout([1, 30], [20])))


def test_rows_without_a_mask_allow_everything():
    masked = attrs.evolve(rollout([2, 3]), mask=np.array([[True, False], [False, True]]))
    replay = filled(Replay(4), rollout([1, 2]), masked)
    replay.add(rollout([7, 8], slots=[1]))
    replay.add(rollout([8, 9], slots=[1]))
    assert replay.rollout.tick[:4].tolist() == [8, 9, 3, 7]
    assert replay.rollout.mask[:4].tolist() == [
        [True, True],
        [True, True],
        [False, True],
        [True, True],
    ]


def test_only_transitions_are_drawn_and_each_as_often():
    replay = filled(Replay(100), rollout([1, 2], [3, 4, 5], ended=True))
    drawn = Counter(replay.rollout.tick[replay.sample(3000, np.random.default_rng(0))].tolist())
    assert drawn == pytest.approx({1: 1000, 3: 1000, 4: 1000}, abs=100)


def test_sequences_run_across_rollouts_from_the_episodes_first_step():
    replay = Replay(20, sequence_length=3)
    replay.add(rollout([0, 1], [10, 11]))
    replay.add(rollout([1, 2, 3, 4, 5], [11, 12], ended=True))
    assert set(sequences(replay)) == {(0, 1, 2), (3, 4), (10, 11)}


def test_a_batch_of_short_episodes_still_holds_its_size():
    replay = filled(Replay(20, 64), rollout([0, 1, 2], [5, 6, 7], ended=True))
    assert replay.sample(128, np.random.default_rng(0)).shape == (64, 2)


def test_an_empty_replay_refuses_to_sample():
    with pytest.raises(ValueError, match="nothing to sample"):
        filled(Replay(4), rollout([1])).sample(1, np.random.default_rng(0))


def test_a_replay_beyond_any_memory_names_its_key():
    with pytest.raises(TrainerConfigError, match=r"GiB.*buffer_size"):
        Replay(10**17).add(rollout([1, 2]))


@pytest.mark.parametrize(("capacity", "oldest"), [(3, 8), (5, 6), (50, 6)])
def test_a_saved_replay_loads_into_any_capacity_and_goes_on(capacity, oldest):
    saved = filled(Replay(5), *(rollout([tick, tick + 1]) for tick in range(10)))
    loaded = Replay(capacity)
    loaded.load_state_dict(saved.state_dict())
    assert steps(loaded) == [(tick, tick + 1) for tick in range(oldest, 10)]
    loaded.add(rollout([10, 11]))
    assert steps(loaded)[-2:] == [(9, 10), (10, 11)]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    capacity=st.integers(2, 20),
    length=st.integers(1, 3),
    # In each round, how many steps each of two agents takes.
    rounds=st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=12),
)
def test_links_stay_true_and_a_copy_draws_the_same(capacity, length, rounds):
    replay = Replay(capacity, length)
    copy = Replay(capacity, length)
    now = np.array([0, 100])
    for moves in rounds:
        copy.load_state_dict(replay.state_dict())
        segments = [range(tick, tick + count + 1) for tick, count in zip(now, moves, strict=True)]
        replay.add(rollout(*segments))
        copy.add(rollout(*segments))
        now += moves

        held = steps(replay)
        assert all(after == before + 1 for before, after in held)
        assert len(set(held)) == len(held) == replay.transitions
        if replay.sequences:
            assert drawn_ticks(replay) == drawn_ticks(copy)
