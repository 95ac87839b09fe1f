"""Games for more than two: mixed tables in training and tournaments, and results against par."""

import json
import sys
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sparring
from sparring.report.page import render_page
from sparring.report.runs import read_runs
from sparring.selfplay import read_standings
from sparring.selfplay.measuring.placings import Placings
from sparring.selfplay.turns import Turn
from sparring.tools.mixed_tables import fair_tables

GAME = '''
class Highest:
    """Each of four names a number, and that is its score. The first seat may get a bonus."""

    num_players, num_actions, perfect_information = 4, 4, False

    def __init__(self, rng, bonus=0):
        self.numbers, self.player, self.bonus = [], 0, bonus

    def legal_actions(self):
        return range(4)

    def play(self, action, rng):
        self.numbers.append(action + self.bonus * (self.player == 0))
        self.player = len(self.numbers) % 4

    def returns(self):
        return self.numbers if len(self.numbers) == 4 else None

    def observe(self, player):
        return [1]


def zero(game): return 0
def one(game): return 1
def two(game): return 2
def three(game): return 3
'''
HIGHEST = ("--environment", "game:highest:Highest")


@pytest.fixture(autouse=True)
def own_game(monkeypatch):
    Path("highest.py").write_text(GAME)
    monkeypatch.syspath_prepend(Path.cwd())
    yield
    sys.modules.pop("highest", None)


def test_a_tie_shares_the_win_and_the_places():
    games = [{0: 5, 1: 5, 2: 1}, {0: 0, 1: 2, 2: 1}]
    assert Placings.of(games, 0) == Placings(games=2, firsts=0.5, places=1.5 + 3)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(3, 7), st.lists(st.integers(1, 9), min_size=1, max_size=5))
def test_in_every_seat_each_opponent_has_its_chance(teams, weights):
    sides = [("a", team) for team in range(teams)]
    chances = {f"old {index}": weight / sum(weights) for index, weight in enumerate(weights)}
    matchups = Turn({"a": "new"}, ("new",), tuple(range(teams))).matchups(sides, {"a": chances}, 0)
    for side in sides:
        found = Counter()
        for matchup in matchups:
            found[matchup.seats[side]] += matchup.weight
        expected = {name: chance * (teams - 1) / teams for name, chance in chances.items()}
        assert dict(found) == pytest.approx({"new": 1 / teams, **expected})


def test_three_equally_likely_opponents_all_sit_at_each_table_of_four():
    sides = [("a", team) for team in range(4)]
    opponents = {"a": dict.fromkeys("xyz", 1 / 3)}
    for matchup in Turn({"a": "new"}, ("new",), (0, 1, 2, 3)).matchups(sides, opponents, 0):
        assert sorted(matchup.seats.values()) == ["new", "x", "y", "z"]


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(2, 9), st.integers(3, 6), st.integers(1, 24))
def test_fair_tables_give_everyone_each_seat_equally_often(entrants, seats, orders):
    tables = fair_tables(entrants, seats, orders, seed=0)
    assert {len(set(table)) for table in tables} == {min(entrants, seats)}
    for column in zip(*tables, strict=True):
        assert Counter(column) == dict.fromkeys(range(entrants), len(tables) // entrants)


def test_four_entrants_share_a_table_and_finish_in_their_order(command):
    names = [f"highest:{name}" for name in ("zero", "one", "two", "three")]
    results = json.loads(command("tournament", *names, *HIGHEST, "--games", 8, "--json"))
    assert [player["name"] for player in results["players"]] == names[::-1]
    tables = [player["table"] for player in results["players"]]
    assert [table["mean_place"] for table in tables] == [1, 2, 3, 4]
    assert [table["win_share"] for table in tables] == [1, 0, 0, 0]
    assert {(table["par"], seat["games"]) for table in tables for seat in table["seats"]} == {
        (0.25, 2)
    }
    zero_against_one = results["matches"][0]
    assert zero_against_one["player_alone"]["mean_place"] == 4
    assert zero_against_one["opponent_alone"]["win_share"] == 1


def test_a_mirror_match_is_at_par_and_shows_the_better_seat(command):
    Path("game.yaml").write_text(
        "environment: {type: game, id: 'highest:Highest', args: {bonus: 1}}"
    )
    words = ("tournament", "highest:one", "highest:one", "--environment", "game.yaml", "--games", 8)
    players = json.loads(command(*words, "--json"))["players"]
    assert [player["name"] for player in players] == ["highest:one", "highest:one (2)"]
    for player in players:
        assert player["table"]["win_share"] == 0.25
        assert [seat["win_share"] for seat in player["table"]["seats"]] == [1, 0, 0, 0]
    assert "equals get the par of 25.0%" in command(*words)


def test_a_run_is_shown_against_par(command):
    self_play = {"anchors": ["highest:zero"], "measure_games": 16}
    config = {
        "environment": {"type": "game", "id": "highest:Highest", "args": {"bonus": 9}},
        "behaviors": {"a": {"max_steps": 8, "self_play": self_play}},
        "stats_writers": ["jsonl"],
    }
    run = sparring.train(config, seed=1)
    by_seat = read_standings(run.path).history[-1].placings["highest:zero"]
    assert [placings.win_share for placings in by_seat.values()] == [1, 0, 0, 0]
    assert 'Self-play/Times Par vs highest:zero": 1.0' in (run.path / "metrics.jsonl").read_text()
    assert "<dt>Times Par vs highest:zero</dt><dd><b>1.00</b>" in render_page(read_runs([run.path]))

    text = command("evaluate", run.path)
    assert "1.00 times the par of 25.0%" in text
    assert "by seat 100%, 0%, 0%, 0%" in text
