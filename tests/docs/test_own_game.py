"""The tutorial's game is checked, trained and played as the page says."""

import re
import sys
from pathlib import Path

import pytest

import sparring
from sparring.cli import main

PAGE = (Path(__file__).parents[2] / "docs" / "tutorials" / "own-game.md").read_text("utf-8")
MODULE, PROGRAM = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(autouse=True)
def forgetting_the_module(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("drop", None)


def test_a_barely_trained_agent_blocks_the_column(capsys):
    Path("drop.py").write_text(MODULE, "utf-8")
    Path("drop.yaml").write_text(sparring.starter_config("game:drop:Drop"), "utf-8")
    overrides = {"behaviors.player": {"max_steps": 500, "hyperparameters": {"workers": 1}}}
    sparring.train("drop.yaml", run_id="drop", seed=0, overrides=overrides)
    capsys.readouterr()
    exec(PROGRAM, {})
    assert capsys.readouterr().out.startswith("0\n")


def test_the_readmes_game_is_won_by_leaving_a_multiple_of_four():
    readme = (Path(__file__).parents[2] / "README.md").read_text("utf-8")
    names = {"__name__": "readme"}
    exec(re.findall(r"```python\n(.*?)```", readme, re.DOTALL)[0], names)
    overrides = {"behaviors.agent.hyperparameters.workers": 1, "stats_writers": []}
    run = sparring.train(env=names["Nim"], max_steps=500, overrides=overrides)
    game = names["Nim"](None)
    game.sticks = 7
    assert sparring.load_agent(run, simulations=400).predict(game) + 1 == 3


def test_the_slip_gets_the_message_that_is_shown(capsys):
    Path("drop.py").write_text(MODULE.replace("]) < 5]", "]) <= 5]"), "utf-8")
    assert main(["check-game", "drop:Drop"]) == 2
    message = capsys.readouterr().err
    (shown,) = re.findall(r"```text\n(.*?)```", PAGE, re.DOTALL)
    assert all(line.strip(" .") in message for line in shown.splitlines())
