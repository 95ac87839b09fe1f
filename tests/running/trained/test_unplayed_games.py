"""A game that ends before an agent's turn counts in that agent's score."""

import contextlib
import json
from pathlib import Path
from typing import ClassVar

import numpy as np
import pyspiel
import pytest
from gymnasium.spaces import Discrete
from open_spiel.python.games import kuhn_poker
from pettingzoo import AECEnv

import sparring
from sparring.discovery import discover
from sparring.running import evaluate_run
from sparring.training import Collector, Plan, RandomActor

WALKOVER = f"{Path(__file__).stem}:Walkover"
SMALL = {
    "max_steps": 256,
    "hyperparameters": {"batch_size": 64, "buffer_size": 256},
    "network_settings": {"hidden_units": 4},
}


class Walkover(AECEnv):
    """In one game of four the host concedes, and pays 3. Otherwise the guest moves, and pays 1."""

    metadata: ClassVar = {"name": "walkover"}
    possible_agents = ("host_0", "guest_0", "guest_1")  # The last one never comes.

    def observation_space(self, agent):
        return Discrete(2)

    def action_space(self, agent):
        return Discrete(2)

    def observe(self, agent):
        return 0

    def reset(self, seed=None, options=None):
        self.concedes = np.random.default_rng(seed).random() < 0.25
        self.agents = ["host_0", "guest_0"]
        self.agent_selection = "host_0"
        self.rewards = dict.fromkeys(self.agents, 0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: {} for agent in self.agents}

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover]:
            self._was_dead_step(action)
            return
        if mover == "guest_0" or self.concedes:
            won = 3 if mover == "host_0" else -1
            self.rewards = {"host_0": -won, "guest_0": won}
            self._accumulate_rewards()
            self.terminations = dict.fromkeys(self.agents, True)
        self.agent_selection = "guest_0" if mover == "host_0" else "host_0"


class DealtState(kuhn_poker.KuhnPokerState):
    """Player 0 wins 10 at the deal with the king, and otherwise loses 1 after one move."""

    def is_terminal(self):
        return self._has_king() or bool(self.bets)

    def current_player(self):
        return pyspiel.PlayerId.TERMINAL if self.is_terminal() else super().current_player()

    def returns(self):
        won = 10.0 if self._has_king() else -float(bool(self.bets))
        return [won, -won]

    def _has_king(self):
        return len(self.cards) == 2 and self.cards[0] == 2


class DealtGame(kuhn_poker.KuhnPokerGame):
    def new_initial_state(self):
        return DealtState(self)


@pytest.fixture(autouse=True)
def importable_by_workers(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)


def trained(tmp_path, environment):
    config = {"environment": environment, "default_settings": SMALL, "stats_writers": ["jsonl"]}
    return sparring.train(config, results_dir=tmp_path, seed=1)


def scores_of(run, name, episodes):
    keywords = {"name": name, "episodes": episodes, "seed": 0, "deterministic": True}
    return evaluate_run(run.path, discover(), **keywords)[name]


@pytest.mark.parametrize("workers", [0, 1])
def test_a_walkover_counts_in_evaluate_and_in_the_log(tmp_path, workers):
    run = trained(tmp_path, {"type": "pettingzoo", "id": WALKOVER, "workers": workers})
    scores = scores_of(run, "guest", 200)
    assert scores["wins"] + scores["losses"] == 200
    assert 30 < scores["wins"] < 70
    assert scores["mean_reward"] == pytest.approx((3 * scores["wins"] - scores["losses"]) / 200)
    assert scores["mean_length"] == pytest.approx(scores["losses"] / 200)

    rows = map(json.loads, (run.path / "metrics.jsonl").read_text().splitlines())
    logged = next(row for row in rows if row["trainer"] == "guest")
    assert logged["Environment/Cumulative Reward"] == pytest.approx(0.25 * 3 - 0.75, abs=0.3)


def test_a_game_that_the_deal_ends_counts_once(tmp_path):
    agents = {"player_0": {"behavior": "first"}, "player_1": {"behavior": "second"}}
    environment = {"type": "openspiel", "id": f"{__name__}:DealtGame", "agents": agents}
    config = {"environment": environment, "default_settings": SMALL}
    factory = sparring.TrainerFactory(sparring.load_config(config), tmp_path)
    with contextlib.closing(factory.make_env(32)) as env:
        env.reset(0)
        actors = {name: RandomActor(spec) for name, spec in env.specs.items()}
        plan = Plan(actors=actors, seats={name: name for name in actors})
        harvest = sparring.training.play(env, plan, episodes=600, seed=0)
        running_on = Collector(env, seed=0).collect(plan).episodes["first"]

    first = harvest.episodes["first"]
    assert len(first) == len(harvest.episodes["second"]) == len(harvest.games) == 600
    assert first.reward.sum() == sum(game.scores[0] for game in harvest.games)
    for episodes in (first, running_on):
        assert (episodes.reward == 10).mean() == pytest.approx(1 / 3, abs=0.05)


def test_a_recording_has_as_many_episodes_as_were_asked_for(tmp_path, command):
    run = trained(tmp_path, {"type": "pettingzoo", "id": WALKOVER})
    output = tmp_path / "guest.demos"
    command("record", run.path, "--name", "guest", "--episodes", 40, "--output", output)
    assert len(sparring.load_demonstration(output)) == 40
