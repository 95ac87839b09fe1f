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
NO_COLUMNS = np.zeros((1, 0), np.float32)
DECISION = (Actions(NO_COLUMNS, np.array([[0]])), np.float32([0]))


def add(recorder, slot, seen, reward=0.0, status=DECIDING, follows=True, mask=None):
    agents = Agents(
        slot=np.array([slot]),
        arena=np.array([0]),
        team=np.array([0]),
        group=np.array([0]),
        obs=(np.float32([[seen]]),),
        mask=mask,
        reward=np.float32([reward]),
        group_reward=np.float32([0]),
        status=np.int8([status]),
    )
    decision = DECISION if status == DECIDING else None
    recorder.add(agents, np.array([follows]), 0, NO_COLUMNS, decision)


def two_steps(ending):
    """Rewards 1 and 1; the observations, which stand in for values, are 0.5, 0.5 and 2."""
    recorder = Recorder(SPEC)
    add(recorder, 0, 0.5, follows=False)
    add(recorder, 0, 0.5, reward=1)
    add(recorder, 0, 2.0, reward=1, status=ending)
    return recorder.cut()


def gae(rollout, **options):
    value = rollout.obs[0][:, 0]
    return advantages(rollout, rollout.reward, value, gamma=0.9, lambd=0.8, **options)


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
    term = np.array([1.0, 2.0, 100.0])
    total = discounted_sums(term, decay=np.array([0.5, 0.0, 0.5]), successor=np.array([2, 0, 1]))
    assert total.tolist() == [1 + 0.5 * 101, 2, 100 + 0.5 * 2]


STATUSES = st.sampled_from([DECIDING] * 3 + [TERMINATED, TRUNCATED])
EVENT = st.tuples(st.integers(0, 2), st.integers(-3, 3), STATUSES)  # A slot, reward and status.


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(EVENT, min_size=1, max_size=40))
def test_ragged_agents_get_the_advantages_of_a_loop_over_each(events):
    recorder = Recorder(SPEC)
    episodes = []
    running = {}
    for value, (slot, reward, status) in enumerate(events):  # Each row has a value of its own.
        follows = slot in running
        if not follows:
            status = DECIDING
            running[slot] = []
            episodes.append(running[slot])
        add(recorder, slot, value, reward, status, follows)
        running[slot].append((value, reward, status))
        if status != DECIDING:
            del running[slot]

    expected = {}
    for rows in episodes:
        advantage = 0.0
        for (value, _, _), (next_value, reward, status) in reversed(list(pairwise(rows))):
            td_error = reward + 0.9 * next_value * (status != TERMINATED) - value
            advantage = td_error + 0.9 * 0.8 * advantage
            expected[value] = advantage

    rollout = recorder.cut()
    values = rollout.obs[0][:, 0].tolist()
    estimates = gae(rollout)
    found = {values[row]: estimates[row] for row in rollout.transitions}
    assert found == pytest.approx(expected, abs=1e-4)
