"""`init` finds out who opposes whom from what random play pays."""

import gymnasium
import numpy as np
import pytest
import yaml
from pettingzoo import ParallelEnv

import sparring
from sparring.testing import Sticks


def one_round(names, pay):
    """Each agent picks 0 or 1, and `pay` turns the picks into rewards."""

    class OneRound(ParallelEnv):
        possible_agents = names

        def observation_space(self, agent):
            return gymnasium.spaces.Discrete(1)

        def action_space(self, agent):
            return gymnasium.spaces.Discrete(2)

        def reset(self, seed=None, options=None):
            self.agents = list(names)
            return dict.fromkeys(names, 0), {}

        def step(self, actions):
            self.agents = []
            rewards = dict(
                zip(names, pay(np.array([actions[each] for each in names])), strict=True)
            )
            return dict.fromkeys(names, 0), rewards, dict.fromkeys(names, True), {}, {}

    return OneRound


def pennies(picks):
    return np.resize([1, -1], len(picks)) * (1 if picks.sum() % 2 else -1)


def started(env):
    """The teams of the agents, and the behaviors that have self-play."""
    run = sparring.train(env=env, max_steps=1, overrides={"stats_writers": []})
    config = yaml.safe_load((run.path / "configuration.yaml").read_text())
    trainer = next(iter(run.trainers.values()))
    teams = [role.team for role in trainer.context.make_env(1).roles]
    return teams, [bool(entry["self_play"]) for entry in config["behaviors"].values()]


@pytest.mark.parametrize(
    ("names", "pay", "teams", "self_play"),
    [
        (["p1", "p2"], pennies, [0, 1], [True]),
        (["agent_0", "agent_1"], lambda picks: pennies(picks) > 0, [0, 1], [True]),
        (["north", "south"], pennies, [0, 1], [True]),
        (["north", "east", "south", "west"], pennies, [0, 1, 0, 1], [True]),
        (["a0", "a1", "a2"], lambda picks: np.arange(3) == picks.sum() % 3, [0, 1, 2], [True]),
        (
            list("abcd"),
            lambda picks: [3, -1, -1, -1] * picks.prod().repeat(4),
            [0, 1, 2, 3],
            [True],
        ),
        (["agent_0", "agent_1"], lambda picks: picks, [0, 0], [False]),
        (["player_0", "player_1"], lambda picks: [picks.sum()] * 2, [0, 0], [False]),
    ],
)
def test_sides_follow_the_rewards(names, pay, teams, self_play):
    assert started(one_round(names, lambda picks: np.array(pay(picks), float))) == (
        teams,
        self_play,
    )


def test_without_any_pay_it_says_what_it_assumes(caplog):
    assert started(one_round(["p1", "p2"], lambda picks: [0.0, 0.0])) == ([0, 0], [False])
    assert "--set environment.agents.p2.team=1" in caplog.text


def test_partners_in_a_plain_class_search_without_a_league():
    class Together(Sticks):
        def returns(self):
            return super().returns() and [self.player] * 2

    assert started(Together) == ([0, 0], [False])
