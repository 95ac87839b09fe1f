"""The games in examples/games keep the contract, and train from their starters."""

import importlib
from pathlib import Path

import numpy as np
import pytest

import sparring
from sparring.games import check_game

FOLDER = Path(__file__).parents[2] / "examples" / "games"
MODULES = sorted(path.stem for path in FOLDER.glob("*.py"))


@pytest.fixture
def game_class(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return lambda module: getattr(importlib.import_module(module), module.title().replace("_", ""))


@pytest.mark.parametrize("module", MODULES)
def test_an_example_game_trains_and_plays(game_class, module):
    game = game_class(module)
    assert check_game(game, games=3).unproved_symmetries == 0
    overrides = {"behaviors.agent.hyperparameters.workers": 1, "stats_writers": []}
    run = sparring.train(env=game, max_steps=100, overrides=overrides)
    start = game(np.random.default_rng(0))
    assert sparring.load_agent(run, simulations=10).predict(start) in start.legal_actions()


def test_a_pawn_captures_only_diagonally_and_wins_on_the_far_row(game_class):
    game = game_class("breakthrough")(None, size=4)
    assert {game.action_name(action) for action in game.legal_actions()} == {
        *("a2b3", "b2a3", "b2c3", "c2b3", "c2d3", "d2c3")
    }
    for name in ("a2b3", "d3c2", "b3a4"):
        (action,) = [each for each in game.legal_actions() if game.action_name(each) == name]
        game.play(action, None)
    assert game.returns() == [1, -1]


def test_the_die_closes_a_row_and_a_chain_across_the_board_wins(game_class):
    rng = np.random.default_rng(0)
    game = game_class("dice_hex")(rng)
    game.closed_row = 0
    assert game.legal_actions() == list(range(6, 36))

    # Player 1 walks from left to right along its own first column, which is the top row.
    for row in range(6):
        assert game.returns() is None
        game.play(30 + row, rng)
        game.play(6 * row, rng)
    assert game.returns() == [-1, 1]
