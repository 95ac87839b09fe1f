"""Every later version must open `stored_run/`, so never regenerate it.

It is a finished self-play run on the toy Duel.
"""

import json
import logging
import shutil
from pathlib import Path

import pytest

import sparring
from sparring.cli import main

STEPS = 4060


@pytest.fixture
def run():
    return shutil.copytree(Path(__file__).with_name("stored_run"), Path("results/stored_run"))


@pytest.mark.parametrize("source", ["", "player/best.safetensors", "player/average.safetensors"])
def test_its_policies_still_beat_a_random_player(run, source, capsys):
    assert main(["evaluate", str(run / source), "--episodes", "20", "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)["player"]
    assert scores["steps"] == STEPS
    assert scores["losses"] == 0
    assert scores["wins"] >= 18


def test_it_is_reported_on(run):
    assert main(["report", str(run), "--output", "report.html"]) == 0
    page = Path("report.html").read_text()
    assert "sparring.testing:Duel" in page
    assert "Self-play/ELO" in page
    assert "<svg" in page


def test_it_is_resumed_with_its_league_and_its_logs(run, logged, caplog):
    before = logged(run)
    caplog.set_level(logging.INFO, "sparring")
    resumed = sparring.train(
        run / "configuration.yaml", resume=True, overrides={"behaviors.player.max_steps": 5000}
    )
    assert f"from step {STEPS:,}" in caplog.text
    assert "start again" not in caplog.text
    assert "WARNING" not in caplog.text
    *kept, new = logged(run)
    assert kept == before[:4]
    assert new["step"] == resumed.trainers["player"].steps >= 5000
    assert new["Self-play/ELO"] > 1400  # It began at 1,200 and was saved at 1,486.
    assert resumed.trainers["player"].window[0] == f"player@{STEPS}"
