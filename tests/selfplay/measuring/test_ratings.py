import itertools
import math

import attrs
import numpy as np
import pytest

from sparring.selfplay import Rating, Table, Tally, fit_ratings
from sparring.selfplay.measuring.diagnosis import diagnose


def tally(wins, draws, losses):
    return Tally(wins, draws, losses, wins - losses, wins + losses)


def table_of(**pairs):
    """Players have names of one letter, so `ab` holds the results of a against b."""
    return Table([[*pair, *attrs.astuple(counts)] for pair, counts in pairs.items()])


def test_a_tally_shares_a_game_out_over_the_other_teams():
    assert Tally.of([{0: 1, 1: 4, 2: 0}, {0: 0, 1: 0, 2: 0}], team=0) == Tally(0.5, 1, 0.5, -1, 1)


def test_a_table_reads_the_same_from_both_sides():
    table = table_of(ab=tally(3, 1, 0), ba=tally(2, 0, 1))
    assert table["a", "b"] == tally(4, 1, 2)
    assert table["b", "a"] == tally(2, 1, 4)
    assert table["a", "c"] == Tally()


def test_wilsons_interval():
    assert tally(8, 0, 2).interval() == pytest.approx((0.4902, 0.9433), abs=1e-4)


def test_ratings_add_up_along_a_chain_and_leave_out_strangers():
    ten_to_one = tally(10**5, 0, 10**4)
    ratings = fit_ratings(table_of(ba=ten_to_one, cb=ten_to_one, xy=tally(1, 0, 1)), "a")
    assert ratings["a"] == Rating(0, 0, 0)
    elo = {name: rating.elo for name, rating in ratings.items()}
    assert elo == pytest.approx({"a": 0, "b": 400, "c": 800}, abs=0.1)


def test_a_perfect_score_is_rated_as_if_half_a_game_had_gone_each_way():
    rating = fit_ratings(table_of(ba=tally(100, 0, 0)), "a")["b"]
    assert rating.elo == pytest.approx(400 * math.log10(100.5 / 0.5), abs=0.01)
    assert 0 < rating.low < rating.elo < rating.high < math.inf


def test_nothing_but_draws_still_leaves_some_doubt():
    rating = fit_ratings(table_of(ba=tally(0, 100, 0)), "a")["b"]
    assert rating.low < rating.elo == 0 < rating.high


@pytest.mark.parametrize(("games", "drawn"), [(20, 0.0), (200, 0.0), (60, 0.8)])
def test_the_intervals_cover_the_truth_95_times_in_100(games, drawn):
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(400):
        truth = [0, *rng.normal(0, 200, 4)]
        table = Table()
        for a, b in itertools.combinations(range(5), 2):
            score = 1 / (1 + 10 ** ((truth[b] - truth[a]) / 400))
            draw = drawn * 2 * min(score, 1 - score)
            chances = [score - draw / 2, draw, 1 - score - draw / 2]
            table.add(str(a), str(b), tally(*rng.multinomial(games, chances)))
        ratings = fit_ratings(table, "0")
        covered += [ratings[str(a)].low <= truth[a] <= ratings[str(a)].high for a in range(1, 5)]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


def test_a_ring_of_clear_wins_is_a_cycle():
    clear = tally(80, 0, 20)
    warnings = diagnose(table_of(cb=clear, ba=clear, ac=clear), "c", "ab")
    assert "c beats b, which beats a, which beats c" in warnings["cycle"]
    assert diagnose(table_of(cb=clear, ba=clear, ca=clear), "c", "ab") == {}


def test_a_clear_loss_to_the_past_is_a_regression():
    warnings = diagnose(table_of(ca=tally(20, 0, 80), cb=tally(50, 0, 50)), "c", "ab")
    assert warnings.keys() == {"regression"}
    assert "c scored 20% against a over 100 games" in warnings["regression"]


@pytest.mark.parametrize(
    "result",
    [
        tally(0, 0, 8),
        tally(49_000, 0, 51_000),
        Tally.of([{0: -1, 1: 1}] * 300 + [{0: 3, 1: -3}] * 100, team=0),
    ],
    ids=["few games", "tiny lead", "many small pots lost and a few large ones won"],
)
def test_no_warning_without_cause(result):
    assert diagnose(table_of(ba=result), "b", "a") == {}


def test_equal_players_seldom_set_off_a_warning():
    rng = np.random.default_rng(0)
    alarms = 0
    for _ in range(100):  # Runs of 20 measurements against 6 rivals.
        table = Table()
        names = [str(number) for number in range(20)]
        for a, b in itertools.combinations(range(20), 2):
            wins = int(rng.binomial(100, 0.5))
            table.add(names[a], names[b], tally(wins, 0, 100 - wins))
        alarms += any(diagnose(table, names[at], names[max(0, at - 6) : at]) for at in range(20))
    assert alarms <= 5
