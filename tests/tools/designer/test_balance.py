import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring.tools.balance.comparison import difference
from sparring.tools.balance.findings import independent_games, points_of
from sparring.tools.balance.wording import verdict

PILE = "game:parlour:Pile"


@pytest.fixture
def balance(command):
    return lambda *runs, games=200: json.loads(
        command("balance", *runs, "--games", games, "--json")
    )


def test_a_forced_win_is_found_with_its_opening_and_the_moves_that_nobody_makes(balance, run_of):
    found = balance(run_of(PILE, taught=True))
    assert [seat["score"] for seat in found["seats"]] == [1, 0]
    assert found["draws"] == 0
    assert {opening["moves"][0] for opening in found["openings"]} == {"one"}
    assert found["levels"][0]["seats"][0]["score"] < 0.6  # Random play wastes the advantage.
    assert found["player"]["against_random"]["score"] > 0.8


def test_a_few_games_played_again_and_again_give_no_narrow_interval(balance, run_of):
    found = balance(run_of(PILE, taught=True, size=2), games=1000)
    assert (found["games"], found["distinct_games"]) == (1000, 1)
    assert found["seats"][0]["score"] == 1
    assert found["seats"][0]["score_low"] < 0.25
    assert [each["name"] for each in found["unused_actions"]] == ["one", "resign"]
    assert found["length"]["mean"] == 1


def test_with_chance_each_game_counts(balance, run_of):
    found = balance(run_of("game:parlour:Gamble", taught=True), games=2000)
    first = found["seats"][0]
    assert first["score_low"] < 0.75 < first["score_high"]
    assert first["score_high"] - first["score_low"] == pytest.approx(
        2 * 1.96 * (0.75 * 0.25 / 2000) ** 0.5, rel=0.05
    )


def test_variants_are_compared_in_text_in_json_and_on_a_page(balance, command, run_of):
    runs = run_of(PILE, taught=True), run_of(PILE, taught=True, size=6)
    (change,) = balance(*runs)["differences"]
    assert [seat["score"] for seat in change["seats"]] == [-1, 1]

    printed = command("balance", *runs, "--games", 50, "--output", "page.html")
    assert "lowers the share of player_0 by 100.0 points" in " ".join(printed.split())
    assert "only as good as the player" in printed
    page = Path("page.html").read_text("utf-8")
    assert "size = 6" in page
    assert "://" not in page


def test_a_moves_name_stays_text_on_the_page(command, run_of):
    command("balance", run_of("game:parlour:Marked"), "--games", 20, "--output", "page.html")
    page = Path("page.html").read_text("utf-8")
    assert "&lt;img" in page
    assert "<img" not in page


def test_four_seats_of_a_card_game_share_the_points(balance, run_of):
    found = balance(run_of("game:oh_hell:OhHell"), games=40)
    assert sum(seat["score"] for seat in found["seats"]) == pytest.approx(1)
    assert (found["distinct_games"], found["length"]["mean"]) == (40, 24)
    assert found["player"]["mixes"]


def test_a_sweep_ranks_rules_by_balance(command, monkeypatch):
    config = {
        "environment": {"type": "game", "id": "pig:Pig", "args": {"goal": 4}, "copies": 8},
        "behaviors": {"player": {"max_steps": 64, "self_play": {"measure_games": 0}}},
    }
    config["behaviors"]["player"]["hyperparameters"] = {"batch_size": 64, "buffer_size": 64}
    Path("pig.yaml").write_text(yaml.safe_dump(config))
    shutil.copy(Path(__file__).parents[3] / "examples" / "games" / "pig.py", ".")
    monkeypatch.setattr("sparring.tools.balance.command.MOST_GAMES", 4000)
    grid = ["--grid", "environment.args.goal=2,5", "--seeds", 1, "--jobs", 2]
    printed = command("sweep", "pig.yaml", *grid, "--metric", "balance", "--json")
    best, worst = json.loads(printed)["settings"]
    assert list(best["values"].values()) == [5]
    # To reach 2, any roll but a 1 wins. So the first player wins 6 games in 7, and the second 1.
    assert worst["iqm"] == pytest.approx(5 / 7, abs=0.03)


@pytest.mark.parametrize(
    ("low", "high", "words"),
    [
        (0.53, 0.55, "a is favoured"),
        (0.505, 0.525, "nearly even"),
        (0.49, 0.53, "even, to within 3.0 points"),
        (0.45, 0.65, "up to 15 points from par"),
    ],
)
def test_the_verdict_goes_by_the_interval(low, high, words):
    score = (low + high) / 2
    first = {"name": "a", "score": score, "score_low": low, "score_high": high}
    second = {"name": "b", "score": 1 - score, "score_low": 1 - high, "score_high": 1 - low}
    assert words in verdict({"seats": [first, second], "stakes_vary": False})


def test_a_tie_is_shared():
    points = points_of(np.array([[3, 3, 1], [0, 0, 0], [-1, 2, 0]]))
    assert points == pytest.approx(np.array([[1 / 2, 1 / 2, 0], [1 / 3, 1 / 3, 1 / 3], [0, 1, 0]]))


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.integers(1, 1000), min_size=1, max_size=20))
def test_without_chance_games_count_for_at_most_the_distinct_ones(repeats):
    assert 1 <= independent_games(repeats, varies_by_itself=False) <= len(repeats)


def test_the_interval_of_a_difference_adds_both_in_squares():
    def found(score, reach):
        seat = {
            "name": "a",
            "score": score,
            "score_low": score - reach,
            "score_high": score + reach,
        }
        draws = {"draws": 0, "draws_low": 0, "draws_high": 0}
        return {"run": "", "seats": [seat], "length": {"mean": 1}, **draws}

    (seat,) = difference(found(0.5, 0.03), found(0.7, 0.04))["seats"]
    assert (seat["score_low"], seat["score_high"]) == pytest.approx((0.15, 0.25))


@pytest.mark.parametrize(
    ("run", "flags", "message"),
    [
        ("pole", "", "two or more teams"),
        ("duel", "", "not one choice from a list"),
        ("noughts", "--games 0", "--games must be"),
        ("noughts", "--force", "no effect"),
    ],
)
def test_what_has_no_balance_is_refused(command, trained, run, flags, message):
    assert message in command("balance", trained(run), *flags.split(), status=2)
