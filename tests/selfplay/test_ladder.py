"""Measurement climbs to stronger anchors, and says when it has run out of them."""

import logging
from pathlib import Path

import pytest

import sparring
from sparring.cli import main
from sparring.selfplay import Tally, read_standings
from sparring.selfplay.measuring.ladder import Ladder, is_beaten


@pytest.mark.parametrize(
    ("wins", "losses", "beaten"), [(13, 3, True), (11, 5, False), (550, 450, False), (0, 0, False)]
)
def test_an_anchor_is_beaten_by_a_lead_that_is_large_and_sure(wins, losses, beaten):
    assert is_beaten(Tally(wins=wins, losses=losses)) == beaten


def test_a_match_waits_until_training_has_paid_for_it():
    # A game of 10 moves against mcts:10 costs 5 * 10 * (5 + 5), and a move earns 0.04 * 10.
    ladder = Ladder()
    ladder.earn(moves=19_000, games=1900, simulations=0)
    assert ladder.buy_games(is_compiled=False) == 0
    ladder.earn(moves=2000, games=200, simulations=0)
    assert ladder.buy_games(is_compiled=False) == 16
    assert ladder.credit == pytest.approx(21_000 * 0.4 - 16 * 500)


def train_sticks(steps, **self_play):
    behavior = {
        "trainer_type": "alphazero",
        "hyperparameters": {"batch_size": 64, "learning_rate": 0.01, "workers": 1},
        "network_settings": {"hidden_units": 32},
        "max_steps": steps,
        "self_play": {"matchmaker": "latest", "measure_steps": steps // 2, **self_play},
    }
    environment = {"type": "game", "id": "sparring.testing:Sticks", "args": {"most": 20}}
    config = {"environment": environment | {"copies": 64}, "behaviors": {"player": behavior}}
    return sparring.train(config | {"stats_writers": ["jsonl"]}, run_id="run", seed=1)


def test_a_strong_agent_meets_stronger_searches_and_the_report_leads_with_the_last():
    run = train_sticks(16_000)
    history = read_standings(run.path).history
    assert list(history[0].anchors) == ["random"]
    assert "mcts:100" in history[-1].anchors

    assert main(["report", str(run.path)]) == 0
    first_tile = Path("report.html").read_text("utf-8").partition("<dt>")[2].partition("<")[0]
    assert first_tile == f"Score vs {list(history[-1].anchors)[-1]}"


def test_listed_anchors_are_the_only_ones_and_beating_all_leaves_the_strength_unknown(caplog):
    caplog.set_level(logging.INFO, "sparring")
    run = train_sticks(8000, anchors=["random"], measure_games=40)
    assert {*read_standings(run.path).history[-1].anchors} == {"random"}
    assert caplog.text.count("strength is unknown") == 1
    assert main(["report", str(run.path)]) == 0
    assert "strength is unknown" in Path("report.html").read_text("utf-8")
