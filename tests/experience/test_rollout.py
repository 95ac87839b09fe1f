from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring.envs import (
    DECIDING,
    TERMINATED,
    TRUNCATED,
    Actions,
    ActionSpec,
    Agents,
    BehaviorSpec,
    ObservationSpec,
)
from sparring.experience import Recorder, advantages, discounted_sums

SPEC = BehaviorSpec([ObservationSpec("value", (1,))], ActionSpec(branches=(2,)))


def add(recorder, slot, seen, reward=0.0, status=DECIDING, follows=True, mask=None):
    zero = np.zeros(1, np.int64)
    obs = (np.float32([[seen]]),)
    paid = np.float32([reward])
    agents = Agents(
        np.array([slot]), zero, zero, zero, obs, mask, paid, 0 * paid, np.int8([status])
    )
    decision = Actions(np.zeros((1, 0), np.float32), zero[None]), np.zeros(1, np.float32)
    recorder.add(
        agents, np.array([follows]), 0, np.zeros((1, 0), np.float32), None if status else decision
    )


def two_steps(ending):
    """Rewards 1 and 1; the observations, which stand in for values, are 0.5, 0.5 and 2."""
    recorder = Recorder(SPEC)
    add(recorder, 0, 0.5, follows=False)
    add(recorder, 0, 0.5, reward=1)
    add(recorder, 0, 2.0, reward=1, status=ending)
    return recorder.cut()


def gae(rollout, **options):
    return advantages(
        rollout, rollout.reward, rollout.obs[0][:, 0], gamma=0.9, lambd=0.8, **options
    )


def test_a_time_limit_is_bootstrapped_from_the_last_observation():
    assert gae(two_steps(TRUNCATED)) == pytest.approx([0.95 + 0.72 * 2.3, 1 + 0.9 * 2 - 0.5, 0])


def test_a_termination_is_not_bootstrapped():
    assert gae(two_steps(TERMINATED)) == pytest.approx([0.95 + 0.72 * 0.5, 1 - 0.5, 0])


def test_a_stream_that_is_not_episodic_is_bootstrapped_past_a_termination():
    assert gae(two_steps(TERMINATED), episodic=False) == pytest.approx([2.606, 2.3, 0])


def test_the_time_horizon_stops_the_sum():
    assert gae(two_steps(TRUNCATED), horizon=1) == pytest.approx([0.95, 2.3, 0])


def test_a_waiting_row_is_carried_until_its_outcome_comes():
    recorder = Recorder(SPEC)
    add(recorder, 0, 1, follows=False)
    add(recorder, 1, 10, follows=False)
    add(recorder, 0, 2)
    first = recorder.cut()
    add(recorder, 1, 11, reward=-1, status=TERMINATED)
    second = recorder.cut()
    assert first.obs[0][first.transitions, 0].tolist() == [1]
    assert second.obs[0][second.transitions, 0].tolist() == [10]
    assert second.reward[second.transitions].tolist() == [-1]


def test_an_episode_that_was_dropped_is_not_joined_to_the_next():
    recorder = Recorder(SPEC)
    add(recorder, 0, 1, follows=False)
    add(recorder, 0, 2, follows=False)
    assert recorder.transitions == len(recorder.cut().transitions) == 0


def test_rows_without_a_mask_allow_everything():
    recorder = Recorder(SPEC)
    add(recorder, 0, 1, follows=False)
    add(recorder, 0, 2, mask=np.array([[False, True]]))
    assert recorder.cut().mask.tolist() == [[True, True], [False, True]]


def test_sequences_are_padded_at_the_end_and_stay_within_a_segment():
    recorder = Recorder(SPEC)
    for slot, rows in ((0, 3), (1, 2)):
        for row in range(rows):
            add(recorder, slot, row, follows=row > 0)
    assert recorder.cut().sequences(2).tolist() == [[0, 1], [2, -1], [3, 4]]


def test_reward_does_not_leak_into_the_previous_segment():
    total = discounted_sums(np.array([1.0, 2.0, 100.0]), decay=np.array([0.5, 0.0, 0.0]))
    assert total.tolist() == [1 + 0.5 * 2, 2, 100]


def test_a_sum_can_follow_any_successor():
    total = discounted_sums(
        np.array([1.0, 2.0, 100.0]), np.array([0.5, 0.0, 0.5]), successor=np.array([2, 0, 1])
    )
    assert total.tolist() == [1 + 0.5 * 101, 2, 100 + 0.5 * 2]


EVENTS = st.tuples(
    st.integers(0, 2), st.integers(-3, 3), st.sampled_from([DECIDING] * 3 + [TERMINATED, TRUNCATED])
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(EVENTS, min_size=1, max_size=40))
def test_ragged_agents_get_the_advantages_of_a_loop_over_each(events):
    recorder = Recorder(SPEC)
    episodes = []
    running = {}
    for number, (slot, reward, status) in enumerate(events):
        status = status if slot in running else DECIDING
        add(recorder, slot, number, reward, status, follows=slot in running)
        if slot not in running:
            episodes.append(running.setdefault(slot, []))
        (running.pop(slot) if status else running[slot]).append((number, reward, status))
    expected = {}
    for rows in episodes:
        later = 0.0
        for (value, _, _), (next_value, reward, status) in reversed(list(pairwise(rows))):
            later = expected[value] = (
                reward + 0.9 * next_value * (status != TERMINATED) - value + 0.72 * later
            )

    rollout = recorder.cut()
    rows = rollout.transitions
    assert dict(
        zip(rollout.obs[0][rows, 0].tolist(), gae(rollout)[rows], strict=True)
    ) == pytest.approx(expected, abs=1e-4)
