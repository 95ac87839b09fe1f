import pytest

from sparring.selfplay.scoreboard import Scoreboard
from sparring.training import Game

DUEL = {("player", 0): "a", ("player", 1): "b"}


def elo_after(before, seats, scores):
    board = Scoreboard()
    board.elo.update(before)
    board.record([Game(0, seats, scores)])
    return board.elo


def test_equal_ratings_move_by_eight_and_the_higher_score_wins():
    assert elo_after({"a": 1200, "b": 1200}, DUEL, {0: 3, 1: 5}) == {"a": 1192, "b": 1208}


def test_an_upset_moves_ratings_further():
    elo = elo_after({"a": 1200, "b": 1600}, DUEL, {0: 1, 1: -1})
    assert elo["a"] == pytest.approx(1214.545, abs=1e-3)


def test_a_penalty_for_both_is_still_a_draw():
    assert elo_after({"a": 1200, "b": 1200}, DUEL, {0: -0.1, 1: -0.1}) == {"a": 1200, "b": 1200}


def test_a_game_of_three_moves_a_rating_once():
    seats = {**DUEL, ("player", 2): "b"}
    assert elo_after({"a": 1200, "b": 1200}, seats, {0: 2, 1: 0, 2: 1}) == {"a": 1208, "b": 1192}
    assert elo_after({"a": 1200, "b": 1200}, seats, {0: 1, 1: 0, 2: 2}) == {"a": 1200, "b": 1200}


def test_a_team_is_rated_as_the_mean_of_its_members():
    seats = {("lead", 0): "a", ("aide", 0): "b", ("boss", 1): "c"}
    elo = elo_after({"a": 1000, "b": 1400, "c": 1200}, seats, {0: 1, 1: 0})
    assert elo == {"a": 1008, "b": 1408, "c": 1192}
