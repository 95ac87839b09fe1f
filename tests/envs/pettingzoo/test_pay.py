"""What each agent is paid, however a game keeps its books, and what a faulty game is told."""

import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import BaseWrapper, aec_to_parallel

from sparring.errors import EnvError

AGENTS = ("player_0", "player_1")
TWO = spaces.Discrete(2)


class Game:
    possible_agents = AGENTS
    render_mode = None

    def observation_space(self, agent):
        return TWO

    def action_space(self, agent):
        return TWO

    def close(self):
        pass


class Rounds(Game, AECEnv):
    """Three rounds, after which the players get 1 and -2. `habits` are departures from the API."""

    def __init__(self, habits=()):
        self.metadata = {"is_parallelizable": True}
        self.habits = habits

    def observe(self, agent):
        return 0

    def reset(self, seed=None, options=None):
        self.round = 0
        self.agents = list(AGENTS)
        self.agent_selection = AGENTS[0]
        self.rewards = dict.fromkeys(AGENTS, 0)
        self._cumulative_rewards = dict.fromkeys(AGENTS, 0)
        self.terminations = dict.fromkeys(AGENTS, False)
        self.truncations = dict.fromkeys(AGENTS, False)
        self.infos = {agent: {} for agent in AGENTS}

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent]:
            self._was_dead_step(action)
            return
        if "never zeroes" not in self.habits:
            self._cumulative_rewards[agent] = 0
        self.agent_selection = AGENTS[1 - AGENTS.index(agent)]
        if agent == AGENTS[1]:
            self._end_round()
        elif "stale" not in self.habits:
            self._clear_rewards()

    def _end_round(self):
        self.round += 1
        self.rewards = dict(zip(AGENTS, (1, -2), strict=True))
        if "only rewards" not in self.habits:
            self._accumulate_rewards()
        if "only last" in self.habits:
            self._clear_rewards()
        self.terminations = dict.fromkeys(AGENTS, self.round == 3)
        if self.round == 3 and "drops agents" in self.habits:
            self.agents = []


def rewards_of(steps, slot, column="reward"):
    """The rewards of a slot's first episode, without that of its first decision."""
    rewards = []
    for step in steps:
        for agents in step.ended.values():
            if slot in agents.slot:
                return [*rewards[1:], getattr(agents, column)[agents.slot == slot].item()]
        for agents in step.deciding.values():
            rewards += getattr(agents, column)[agents.slot == slot].tolist()
    raise AssertionError(f"Slot {slot} never ended.")


HABITS = [
    [],
    ["only last"],
    ["only rewards"],
    ["never zeroes"],
    ["stale"],
    ["drops agents"],
    ["drops agents", "only last"],
]


@pytest.mark.parametrize("habits", HABITS, ids=str)
def test_each_round_is_paid_once(make, play, caplog, habits):
    steps = play(make("pettingzoo", Rounds, args={"habits": habits}), 6)
    assert [rewards_of(steps, slot) for slot in (0, 1)] == [[1, 1, 1], [-2, -2, -2]]
    assert steps[-1].results[0].scores == {0: 3, 1: -6}
    assert ("disagree" in caplog.text) == bool({"stale", "only last"} & set(habits))


class Tenfold(BaseWrapper):
    def last(self, observe=True):
        observation, reward, *rest = self.env.last(observe)
        return observation, 10 * reward, *rest


@pytest.mark.parametrize("habits", HABITS, ids=str)
def test_a_score_is_measured_beneath_a_wrapper(make, play, habits):
    steps = play(make("pettingzoo", lambda: Tenfold(Rounds(habits))), 6)
    assert rewards_of(steps, 1, "own_reward") == [-2, -2, -2]
    assert steps[-1].results[0].scores == {0: 3, 1: -6}


def test_agents_learn_from_clipped_rewards_and_score_the_games_own(make, play):
    steps = play(make("pettingzoo", Rounds, wrappers=["ClipRewardV1"]), 6)
    assert rewards_of(steps, 1) == [-1, -1, -1]
    assert steps[-1].results[0].scores == {0: 3, 1: -6}


def test_a_conversion_that_drops_the_pay_is_named(make, play, caplog):
    play(make("pettingzoo", lambda: aec_to_parallel(Rounds(["only last"]))), 3)
    assert "aec_to_parallel_wrapper changes the rewards. A return of 3 became 0" in caplog.text


@pytest.mark.parametrize("name", ["rps_v2", "connect_four_v3", "simple_tag_v4"])
def test_faramas_games_keep_their_books_in_agreement(make, play, caplog, name):
    steps = play(make("pettingzoo", name, api="aec"), 120)
    assert any(step.results for step in steps)
    assert caplog.messages == []


class Together(Game, ParallelEnv):
    """One step that pays 5 and -5. The fields that it is given replace the usual ones."""

    def __init__(self, **fields):
        self.fields = {
            "observations": dict.fromkeys(AGENTS, 0),
            "rewards": dict(zip(AGENTS, (5, -5), strict=True)),
            "terminated": dict.fromkeys(AGENTS, True),
            "truncated": dict.fromkeys(AGENTS, False),
            "infos": {},
            **fields,
        }

    def reset(self, seed=None, options=None):
        self.agents = list(AGENTS)
        return dict.fromkeys(AGENTS, 0), {}

    def step(self, actions):
        return tuple(value for value in self.fields.values() if value is not None)


def test_a_parallel_game_is_scored_beneath_its_wrapper(make, play):
    step = play(make("pettingzoo", Together, wrappers=["ClipRewardParallelV1"]), 1)[-1]
    assert step.ended["player"].reward.tolist() == [1, -1]
    assert step.results[0].scores == {0: 5, 1: -5}


def test_a_parallel_game_may_pay_in_arrays_and_add_a_flag_for_all(make, play):
    terminated = dict.fromkeys([*AGENTS, "__all__"], np.True_)
    game = Together(rewards={AGENTS[0]: np.array([3])}, terminated=terminated)
    assert play(make("pettingzoo", lambda: game), 1)[-1].results[0].scores == {0: 3, 1: 0}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"truncated": None}, "returned 4. In the older API"),
        ({"rewards": [5, -5]}, r"rewards must be a dict by agent, and are \[5, -5\]"),
        ({"rewards": {"player_1": [1, 2]}}, "reward of 'player_1' .* one real number"),
        ({"rewards": {"player_2": 1}}, "names 'player_2' in its rewards"),
        ({"terminated": True}, "terminations must be a dict by agent, and are True"),
        ({"terminated": {0: True}}, "names 0 in its flags"),
        ({"terminated": {"__all__": True}}, "for each agent"),
        ({"truncated": {"player_0": [0, 0]}}, "`truncated` of 'player_0'"),
        ({"terminated": {}, "observations": {"player_0": 0}}, "observations lack 'player_1'"),
        (
            {"terminated": {}, "infos": {"player_1": {"action_mask": [0, -np.inf]}}},
            "'player_1' .* mask .* holds -inf",
        ),
    ],
)
def test_a_faulty_field_of_a_parallel_game_is_named(make, play, fields, message):
    with pytest.raises(EnvError, match=message):
        play(make("pettingzoo", lambda: Together(**fields)), 1)


def test_a_reset_without_infos_is_named(make):
    class Old(Together):
        def reset(self, seed=None, options=None):
            return super().reset()[0]  # Its two keys would unpack as observations and infos.

    with pytest.raises(EnvError, match=r"reset must return \(observation, info\)"):
        make("pettingzoo", Old).reset(0)
