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
def test_an_example_game_trains_and_plays(game_class, module, caplog):
    game = game_class(module)
    assert check_game(game, games=3).unproved_symmetries == 0
    assert caplog.messages == []
    overrides = {"stats_writers": []}
    search = {}
    if game.perfect_information:
        overrides["behaviors.agent.hyperparameters.workers"] = 1
        search["simulations"] = 10
    run = sparring.train(env=game, max_steps=100, overrides=overrides)
    start = game(np.random.default_rng(0))
    assert sparring.load_agent(run, **search).predict(start) in start.legal_actions()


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


def play_named(game, names):
    for name in names.split():
        (action,) = [each for each in game.legal_actions() if game.action_name(each) == name]
        game.play(action, None)


@pytest.mark.parametrize(
    ("bids", "returns"), [("3x4", [1, -1]), ("3x4 3x5", [1, -1]), ("4x4", [-1, 1])]
)
def test_ones_are_wild_when_a_bid_is_called(game_class, bids, returns):
    game = game_class("liars_dice")(np.random.default_rng(0))
    game.cups = [[1, 4], [4, 5]]  # Three fours, and two fives.
    play_named(game, f"{bids} liar")
    assert game.returns() == returns


def test_a_suit_is_followed_and_a_trump_takes_the_trick(game_class):
    game = game_class("oh_hell")(np.random.default_rng(0))
    game.hands = [[5, 6], [0, 7], [18, 8], [9, 10]]  # Ac 9d, 9c Td, 9s Jd, Qd Kd.
    play_named(game, "bid1 bid0 bid1 bid0 Ac")
    assert [game.action_name(action) for action in game.legal_actions()] == ["9c"]
    play_named(game, "9c 9s Qd")
    assert (game.taken, game.player) == ([0, 0, 1, 0], 2)

    game.taken = [1, 0, 4, 0]  # They score 11, 10, 4 and 10.
    assert game.returns() == [1, 0, 0, 0]


@pytest.mark.parametrize(("module", "secrets"), [("liars_dice", "cups"), ("oh_hell", "hands")])
def test_a_player_sees_nothing_of_the_others_secrets(game_class, module, secrets):
    game, other = (game_class(module)(np.random.default_rng(seed)) for seed in (0, 1))
    assert not np.array_equal(game.observe(0), other.observe(0))
    getattr(other, secrets)[0] = getattr(game, secrets)[0]
    assert np.array_equal(game.observe(0), other.observe(0))


def test_a_one_loses_what_is_at_stake_and_holding_banks_it(game_class):
    game = game_class("pig")(None, head_start=4)
    rng = np.random.default_rng(0)
    rolls = np.random.default_rng(0).integers(1, 7, 6).tolist()
    assert rolls == [6, 4, 4, 2, 2, 1]
    for action in (0, 0, 1, 0, 0, 0, 0):
        game.play(action, rng)
    assert (game.banked, game.at_stake, game.player) == ([6 + 4, 4], 0, 0)
