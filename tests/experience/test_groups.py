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
from sparring.experience import Groups, Recorder, advantages

SPEC = BehaviorSpec([ObservationSpec("value", (1,))], ActionSpec(branches=(2,)))
NO_COLUMNS = np.zeros((1, 0), np.float32)
DECISION = (Actions(NO_COLUMNS, np.array([[0]])), np.float32([0]))
A, B, C = range(3)


class Script:
    """Records rows as the Collector does, and names each by its slot and tick.

    A row's observation stands in for the critic's value.
    """

    def __init__(self):
        self.recorder = Recorder(SPEC)
        self.playing = set()
        self.carried = None

    def at(self, tick, *slots, status=DECIDING, reward=0.0, shared=0.0, value=0.0, group=1):
        for slot in slots:
            agents = Agents(
                slot=np.array([slot]),
                arena=np.array([0]),
                team=np.array([0]),
                group=np.array([group]),
                obs=(np.float32([[value]]),),
                mask=None,
                reward=np.float32([reward]),
                group_reward=np.float32([shared]),
                status=np.int8([status]),
            )
            follows = np.array([slot in self.playing])
            if status == DECIDING:
                self.recorder.add(agents, follows, tick, NO_COLUMNS, DECISION)
                self.playing.add(slot)
            else:
                self.recorder.add(agents, follows, tick, NO_COLUMNS)
                self.playing.discard(slot)
        return self

    def end(self, tick, *slots, status=TERMINATED, **columns):
        return self.at(tick, *slots, status=status, **columns)

    def cut(self, recording=None):
        self.rollout = self.recorder.cut(recording)
        self.groups = Groups(self.rollout, self.carried)
        self.carried = self.groups.carried
        self.names = list(zip(self.rollout.slot.tolist(), self.rollout.tick.tolist(), strict=True))
        return self

    def mates(self, slot, tick, status=DECIDING):
        rollout = self.rollout
        matches = (rollout.slot == slot) & (rollout.tick == tick) & (rollout.status == status)
        (row,) = np.flatnonzero(matches)
        own, *others = self.groups.members[row]
        assert own == row
        return {self.names[other] for other in others if other >= 0}

    def returns(self, gamma=1.0, lambd=1.0, horizon=None):
        value = self.rollout.obs[0][:, 0]
        returns = self.groups.returns(self.groups.reward, value, gamma, lambd, horizon)
        return {self.names[row]: returns[row].item() for row in self.rollout.transitions}


def test_mates_are_those_of_the_same_group_and_tick():
    script = Script().at(0, A, B).at(0, C, group=2).at(1, A, B).at(1, C, group=2).cut()
    assert script.mates(A, 0) == {(B, 0)}
    assert script.mates(B, 1) == {(A, 1)}
    assert script.mates(C, 1) == set()
    assert len(set(script.groups.moment)) == 4


def test_a_mate_that_is_not_deciding_shows_its_latest_row_and_never_a_later_one():
    script = Script().at(0, A).at(1, B).at(2, A).at(3, A).at(4, B).cut()
    assert [script.mates(A, tick) for tick in (0, 2, 3)] == [set(), {(B, 1)}, {(B, 1)}]


def test_members_join_and_leave():
    script = Script().at(0, A, B).at(1, A, B, C).end(2, B).at(2, A, C).cut()
    assert [script.mates(A, tick) for tick in range(3)] == [{(B, 0)}, {(B, 1), (C, 1)}, {(C, 2)}]


def test_a_member_that_moves_to_another_group_is_a_mate_no_longer():
    assert Script().at(0, A, B).at(1, A).at(1, B, group=2).cut().mates(A, 1) == set()


def test_an_agent_that_leaves_at_step_2_is_credited_with_what_its_group_earns_at_step_5():
    script = Script().at(0, A, B).at(1, A, B).end(2, A)
    script.at(2, B).at(3, B).at(4, B).end(5, B, shared=1).cut()
    returns = script.returns(gamma=0.5)
    assert returns[A, 1] == returns[B, 1] == 0.5**3
    assert returns[A, 0] == 0.5**4


def test_own_rewards_are_summed_and_the_group_reward_counts_once():
    script = Script().at(0, A, B)
    script.end(1, A, reward=1, shared=100).end(1, B, reward=10, shared=100).cut()
    assert script.returns() == {(A, 0): 111, (B, 0): 111}


def test_the_next_episode_does_not_leak_back_though_it_starts_on_the_same_tick():
    script = Script().at(0, A, B).end(1, A, B, reward=1, value=7)
    script.at(1, A, B, value=7).end(2, A, B, reward=50).cut()
    assert script.returns() == {(A, 0): 2, (B, 0): 2, (A, 1): 100, (B, 1): 100}


def test_a_time_limit_is_bootstrapped_from_the_last_observations_of_all():
    script = Script().at(0, A, B).end(1, A, B, status=TRUNCATED, reward=1, value=8).at(1, A).cut()
    assert script.returns(gamma=0.5) == {(A, 0): 2 + 4, (B, 0): 2 + 4}
    assert script.mates(A, 1, TRUNCATED) == {(B, 1)}


def test_credit_passes_from_heir_to_heir_between_decisions_and_counts_each_group_reward_once():
    script = Script().at(0, A, B, C)
    script.end(1, A, shared=1).end(2, C, shared=1 + 10).end(3, B, shared=1 + 10 + 100).cut()
    assert script.returns(gamma=0.5) == {(A, 0): 111, (B, 0): 111, (C, 0): 111}


def test_a_leaver_is_bootstrapped_from_its_heir_if_the_rollout_is_cut_first():
    script = Script().at(0, A, B).end(1, A, reward=1).at(1, B, value=8).cut()
    assert script.returns(gamma=0.5)[A, 0] == 1 + 0.5 * 8


def test_a_cut_between_a_leavers_end_and_its_mates_next_decision_loses_no_reward_and_doubles_none():
    script = Script().at(0, A, B, value=8).end(1, A, reward=3).cut()
    assert script.returns(gamma=0.5) == {(A, 0): 8}  # The value of that moment includes the 3.
    assert script.at(1, B).end(2, B, reward=10).cut().returns() == {(B, 0): 13, (B, 1): 10}
    assert not len(script.carried)


def test_an_abandoned_episode_leaves_no_member_behind():
    script = Script().at(0, A, B).at(1, A, B).cut(recording=np.array([True, False]))
    assert script.end(2, A, reward=1).cut().returns() == {(A, 1): 1}


@pytest.mark.parametrize("horizon", [None, 2])
def test_agents_without_a_group_have_the_returns_of_ppo(horizon):
    script = Script()
    rng = np.random.default_rng(0)
    for tick in range(30):
        for slot in range(3):
            reward, value = rng.normal(size=2)
            if slot in script.playing and rng.random() < 0.3:
                status = rng.choice([TERMINATED, TRUNCATED])
                script.end(tick, slot, status=status, reward=reward, value=3, group=0)
            script.at(tick, slot, reward=reward, value=value, group=0)
    rollout = script.cut().rollout
    value = rollout.obs[0][:, 0]
    ppo_returns = advantages(rollout, rollout.reward, value, 0.9, 0.8, horizon) + value
    expected = ppo_returns[rollout.transitions]
    assert list(script.returns(0.9, 0.8, horizon).values()) == pytest.approx(expected, abs=1e-5)


# What an agent does at one tick, and what it is paid if it shows up.
MOVE = st.tuples(st.sampled_from(["waits", "decides", "decides", "leaves"]), st.integers(-9, 9))
# The moves of three agents, and whether the rollout is cut after them.
TICK = st.tuples(st.tuples(MOVE, MOVE, MOVE), st.booleans())
STORIES = st.lists(TICK, min_size=1, max_size=12)


def play_tick(script, tick, moves):
    """Return what the group was paid, and whether nobody was left before new agents joined."""
    paid = 0
    for slot, (move, reward) in enumerate(moves):
        if move != "waits" and slot in script.playing:
            paid += reward
        if move == "leaves" and slot in script.playing:
            script.end(tick, slot, reward=reward)
    empty = not script.playing
    for slot, (move, reward) in enumerate(moves):
        if move == "decides":
            script.at(tick, slot, reward=reward)
    return paid, empty


@settings(derandomize=True, deadline=None, max_examples=60)
@given(STORIES)
def test_every_return_is_all_that_the_group_is_paid_until_nobody_is_left(story):
    script = Script().at(0, A)
    story = [*story, ([("leaves", 1)] * 3, False)]
    outcomes = [play_tick(script, tick, moves) for tick, (moves, _) in enumerate(story, 1)]
    paid, empty = zip(*outcomes, strict=True)
    for (_, tick), total in script.cut().returns().items():
        assert total == sum(paid[tick : empty.index(True, tick) + 1])


@settings(derandomize=True, deadline=None, max_examples=60)
@given(STORIES)
def test_cuts_do_not_change_what_a_transition_earns(story):
    def earned(script):
        return {script.names[row]: script.groups.reward[row] for row in script.rollout.transitions}

    whole = Script().at(0, A)
    pieces = Script().at(0, A)
    story = [*story, ([("decides", 1)] * 3, True)]
    found = {}
    for tick, (moves, cuts) in enumerate(story, 1):
        play_tick(whole, tick, moves)
        play_tick(pieces, tick, moves)
        if cuts and pieces.recorder.transitions:
            found |= earned(pieces.cut())
    assert found == earned(whole.cut())
