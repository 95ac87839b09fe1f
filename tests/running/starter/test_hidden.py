"""The starter for hidden information and simultaneous moves."""

import sys
from pathlib import Path

import pytest
import yaml

import sparring
from sparring.discovery import discover
from sparring.running.starter.compose import write_starter

GAMES = '''
import gymnasium, numpy as np
from pettingzoo import AECEnv


class Pennies:
    """Both choose a side in secret. They do so twice, and see only the round."""

    num_players, num_actions, perfect_information = 2, 2, False

    def __init__(self, rng, stake=1, shows_card_once=False):
        self.card = int(rng.integers(2)) if shows_card_once else 0
        self.stake, self.moves, self.player = stake, [], 0

    def legal_actions(self):
        return [0, 1]

    def play(self, action, rng):
        self.moves.append(action)
        self.player = len(self.moves) % 2

    def returns(self):
        if len(self.moves) < 4:
            return None
        gain = self.stake if self.moves[2] == self.moves[3] else -self.stake
        return [gain, -gain]

    def observe(self, player):
        is_late = len(self.moves) >= 2
        return [is_late, self.card and not is_late, player]


class TwoMoves(AECEnv):
    """The second player wins by repeating the first one's move, which it may or may not see."""

    metadata = {"name": "two_moves"}
    possible_agents = ["player_0", "player_1"]

    def __init__(self, shows_move=False):
        self.shows_move = shows_move

    def observation_space(self, agent):
        return gymnasium.spaces.Discrete(4)

    def action_space(self, agent):
        return gymnasium.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents, self.moves = list(self.possible_agents), []
        self.rewards = dict.fromkeys(self.agents, 0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: {} for agent in self.agents}
        self.agent_selection = "player_0"

    def observe(self, agent):
        return np.int64(1 + self.shows_move * self.moves[0] if self.moves else 0)

    def step(self, action):
        if self.terminations[self.agent_selection]:
            return self._was_dead_step(action)
        self.moves.append(action)
        self.agent_selection = self.agents[len(self.moves) % 2]
        if len(self.moves) == 2:
            gain = 1 if self.moves[0] == self.moves[1] else -1
            self.rewards = {"player_0": -gain, "player_1": gain}
            self.terminations = dict.fromkeys(self.agents, True)
            self._accumulate_rewards()
'''


@pytest.fixture(autouse=True)
def own_games(monkeypatch):
    Path("secret_games.py").write_text(GAMES)
    monkeypatch.syspath_prepend(Path.cwd())
    yield
    sys.modules.pop("secret_games", None)


def starter(environment, trainer=None, **args):
    overrides = [{f"environment.args.{key}": value for key, value in args.items()}]
    return write_starter(environment, trainer, overrides, discover(), max_steps=4096)


def behavior(environment, trainer=None, **args):
    (entry,) = yaml.safe_load(starter(environment, trainer, **args))["behaviors"].values()
    return entry


@pytest.mark.parametrize(
    ("environment", "reason"),
    [
        ("openspiel:kuhn_poker", "hides something"),
        ("openspiel:matrix_rps", "at the same time"),
        ("game:secret_games:Pennies", "hides something"),
        ("pettingzoo:classic/rps-v2", "at the same time"),
        ("pettingzoo:secret_games:TwoMoves", "does not see which move"),
    ],
)
def test_a_game_with_secrets_trains_an_agent_that_mixes(environment, reason):
    text = starter(environment)
    assert reason in text
    config = yaml.safe_load(text) | {"stats_writers": []}
    (entry,) = config["behaviors"].values()
    assert (entry["trainer_type"], entry["stochastic"]) == ("averaged_mmd", True)
    assert sparring.load_trainer(sparring.train(config, seed=1)).steps >= 4096


def test_a_pettingzoo_game_in_which_all_is_seen_keeps_ppo():
    entry = behavior("pettingzoo:secret_games:TwoMoves", shows_move=True)
    assert entry["trainer_type"] == "ppo"
    assert "stochastic" not in entry


def test_another_trainer_can_be_asked_for_and_still_mixes():
    entry = behavior("openspiel:kuhn_poker", "mmd")
    assert (entry["trainer_type"], entry["stochastic"]) == ("mmd", True)


@pytest.mark.parametrize("stake", [0.01, 500])
def test_the_scale_follows_the_stakes(stake):
    hyper = behavior("game:secret_games:Pennies", stake=stake)["hyperparameters"]
    assert hyper["payoff_scale"] == pytest.approx(stake, rel=0.01)


@pytest.mark.parametrize("shows_card_once", [False, True])
def test_memory_comes_where_something_seen_is_not_shown_again(shows_card_once):
    entry = behavior("game:secret_games:Pennies", shows_card_once=shows_card_once)
    assert ("memory" in entry["network_settings"]) == shows_card_once


@pytest.mark.parametrize(
    ("game", "averages"), [("kuhn_poker(players=3)", True), ("oh_hell(players=4)", False)]
)
def test_a_large_game_for_many_gets_no_average(game, averages):
    assert bool(behavior(f"openspiel:{game}")["hyperparameters"]["reservoir_size"]) == averages


@pytest.mark.parametrize(("steps", "size"), [(10, 512), (1_500_000, 1024), (10**8, 4096)])
def test_a_short_run_gets_smaller_updates(steps, size):
    text = write_starter("openspiel:kuhn_poker", None, [], discover(), max_steps=steps)
    hyper = yaml.safe_load(text)["behaviors"]["player"]["hyperparameters"]
    assert hyper["buffer_size"] == size
    assert hyper["learning_rate"] == pytest.approx(0.01 * (size / 4096) ** 0.5, rel=0.02)


def test_the_length_of_a_run_is_chosen_by_training_for_a_moment():
    config = yaml.safe_load(sparring.starter_config("openspiel:kuhn_poker"))
    assert 1000 <= config["behaviors"]["player"]["max_steps"] <= 10_000_000
    assert not Path("results").exists()
