"""`evaluate`, `tournament` and the report count the same games in the same way."""

import functools
import json
import sys
from pathlib import Path

import pytest

import sparring
from sparring.training import play

GAMES = """
from gymnasium.spaces import Discrete
from pettingzoo import ParallelEnv

class Once(ParallelEnv):
    metadata = {}
    possible_agents = ["player_0", "player_1", "player_2"]

    def __init__(self, prizes=None, ends=True):
        self.prizes = prizes
        self.ends = ends

    def observation_space(self, agent): return Discrete(1)
    def action_space(self, agent): return Discrete(2)
    def each(self, value): return dict.fromkeys(self.possible_agents, value)

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return self.each(0), self.each({})

    def step(self, actions):
        picks = [int(actions[agent]) for agent in self.agents]
        prizes = self.prizes or [picks.count(pick) == 1 for pick in picks]  # The odd one wins.
        rewards = dict(zip(self.agents, map(float, prizes)))
        return self.each(0), rewards, self.each(self.ends), self.each(False), self.each({})

def zero(observation): return 0
def one(observation): return 1
"""


@pytest.fixture(autouse=True)
def games(monkeypatch):
    Path("three_players.py").write_text(GAMES)
    monkeypatch.syspath_prepend(Path.cwd())
    sys.modules.pop("three_players", None)


def train(self_play=None, **args):
    config = {
        "environment": {"type": "pettingzoo", "id": "three_players:Once", "args": args},
        "default_settings": {
            "hyperparameters": {"batch_size": 8, "buffer_size": 8},
            "network_settings": {"hidden_units": 4},
            "max_steps": 8,
            "self_play": self_play,
        },
        "stats_writers": ["jsonl"],
    }
    teams = {f"player_{team}": {"team": team} for team in range(3)}
    return sparring.train(config, seed=1, overrides={"environment.agents": teams}).path


def counts(result):
    return result["wins"], result["draws"], result["losses"]


@pytest.mark.parametrize("bots", [("zero", "one"), ("one", "zero")])
def test_each_entrant_is_the_odd_one_equally_often(command, bots):
    entrants = [f"three_players:{bot}" for bot in bots]
    words = ["--environment", "pettingzoo:three_players:Once", "--games", 10, "--json"]
    (match,) = json.loads(command("tournament", *entrants, *words))["matches"]
    assert counts(match) == (6, 0, 6)
    assert [counts(seat) for seat in match["seats"]] == [(2, 0, 2)] * 3


def test_a_shared_first_place_counts_alike_everywhere(command):
    # Two seats each get half a win and half a draw from a game, and the third gets a loss.
    run = train(self_play={"measure_games": 6}, prizes=[1, 1, 0])
    scores = json.loads(command("evaluate", run, "--episodes", 6, "--json"))["player"]
    (match,) = json.loads(command("tournament", run, "random", "--games", 6, "--json"))["matches"]
    assert counts(scores) == counts(match) == (2, 2, 2)
    assert [counts(seat) for seat in match["seats"]] == [(1, 1, 0), (1, 1, 0), (0, 0, 2)]
    assert "0.5 wins, 0.5 draws, 0 losses" in command("evaluate", run, "--episodes", 1)

    pytest.importorskip("matplotlib")
    command("report", run)
    assert Path("report.html").read_text().count("<td>1</td><td>1</td><td>0</td>") == 2


def test_a_game_that_never_ends_is_a_draw(command, monkeypatch):
    monkeypatch.setattr("sparring.running.scoring.play", functools.partial(play, max_steps=5))
    monkeypatch.setattr("sparring.selfplay.measuring.match.MAX_EPISODE_STEPS", 5)
    run = train(ends=False, prizes=[0, 0, 0])
    scores = json.loads(command("evaluate", run, "--episodes", 6, "--json"))["player"]
    (match,) = json.loads(command("tournament", run, "random", "--games", 6, "--json"))["matches"]
    assert counts(scores) == counts(match) == (0, 6, 0)
