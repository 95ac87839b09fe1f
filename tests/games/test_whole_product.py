"""A game that `new-game` wrote, through every command."""

import io
import json
import pickle
import shutil
import subprocess
import sys
import time
from pathlib import Path

import cloudpickle
import numpy as np
import onnxruntime
import pyspiel
import pytest
import yaml
from PIL import Image

import sparring
from sparring.cli import main
from sparring.config import load_config
from sparring.envs import EnvContext
from sparring.errors import InputError
from sparring.testing import Sticks, check_env

EXTRAS = """

class Hidden(ThreeInRow):
    perfect_information = False

class Drawn(ThreeInRow):
    def picture(self):
        return (100 * (self.board + 1)).astype(np.uint8).repeat(3).reshape(3, 4, 3)

def vandal(game):
    action = game.legal_actions()[-1]
    game.board[:] = 1
    return action
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder with the game, and a short run of two trainers."""
    folder = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert main(["new-game", "three-in-row"]) == 0
        with Path("three_in_row.py").open("a") as file:
            file.write(EXTRAS)
        patch.syspath_prepend(folder)
        for trainer in ("alphazero", "ppo"):
            train("ThreeInRow", trainer, run_id=trainer)
        yield folder
    del sys.modules["three_in_row"]


def train(game, trainer, run_id="run", **environment):
    hyperparameters = {"batch_size": 32, "buffer_size": 128}
    if trainer == "alphazero":
        hyperparameters |= {"workers": 1, "simulations": 4}
    behavior = {
        "trainer_type": trainer,
        "hyperparameters": hyperparameters,
        "network_settings": {"hidden_units": 16},
        "max_steps": 400,
        "self_play": {"measure_steps": 200},
    }
    environment |= {"type": "game", "id": f"three_in_row:{game}"}
    config = {"environment": environment, "behaviors": {"player": behavior}}
    return sparring.train(config | {"stats_writers": ["jsonl"]}, run_id=run_id, seed=1)


@pytest.fixture(params=["alphazero", "ppo"])
def run(home, request):
    return str(home / "results" / request.param)


def after(*moves):
    game = sys.modules["three_in_row"].ThreeInRow(None)
    for action in moves:
        game.play(action, None)
    return game


def test_the_new_games_own_tests_pass(home):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    assert "3 passed" in subprocess.run(command, cwd=home, capture_output=True, text=True).stdout


@pytest.mark.parametrize("name", ["random", "numpy", "class", "none", "../up", "a b", "taken"])
def test_a_name_that_would_not_work_is_refused_and_nothing_is_written(name):
    Path("test_taken.py").write_text("mine")
    assert main(["new-game", name]) == 2
    assert [path.name for path in Path().iterdir()] == ["test_taken.py"]


def test_the_check_prints_what_it_found(home, capsys):
    assert main(["check-game", "three_in_row:ThreeInRow", "--games", "7"]) == 0
    output = capsys.readouterr().out
    assert "no fault was found in 7 random games" in output
    assert "tried and hold: 3 of 3" in output
    assert main(["check-game", "three_in_row.py"]) == 2
    assert "a game is named as module:Class" in capsys.readouterr().err


def test_the_env_keeps_the_contract_with_and_without_workers(home):
    for workers in (0, 2):
        section = {"type": "game", "id": "three_in_row:ThreeInRow", "workers": workers}
        config = load_config({"environment": section})
        check_env(lambda config=config: config.environment.build(EnvContext(config=config)))
    assert config.environment.settings.copies == 16


@pytest.mark.parametrize("trainer", ["mmd", "poca", "sac", "dqn", "a2c"])
def test_every_other_trainer_plays_it(home, registry, trainer):
    if trainer not in registry.names("trainer"):
        pytest.skip("needs sparring-baselines")
    assert train("ThreeInRow", trainer).trainers["player"].steps >= 400


def test_init_chooses_search_only_where_nothing_is_hidden(home):
    def starter(game, **options):
        text = sparring.starter_config(f"game:three_in_row:{game}", **options)
        return yaml.safe_load(text)["behaviors"]["player"]

    assert starter("ThreeInRow")["trainer_type"] == "alphazero"
    assert starter("ThreeInRow", trainer="ppo")["trainer_type"] == "ppo"
    assert starter("Hidden")["trainer_type"] == "averaged_mmd"
    with pytest.raises(InputError, match="would see the cards"):
        starter("Hidden", trainer="alphazero")


def test_init_checks_the_rules_of_a_class_that_a_program_gives():
    class Endless(Sticks):
        def returns(self):
            return None

    with pytest.raises(InputError, match=r"Endless fails the check.*no legal action"):
        sparring.train(env=Endless)


def test_a_search_wins_and_blocks_where_the_untrained_network_need_not(run):
    agent = sparring.load_agent(run, simulations=300)
    game = after(0, 8, 1, 9)
    assert agent.predict(game) == 2
    assert game.legal_actions() == [2, 3, 4, 5, 6, 7, 10, 11]
    assert agent.predict_batch([after(0, 11, 4), after(3, 8, 7)]).tolist()[1] == 11
    assert agent.analyze(game).value == 1


def test_without_a_budget_it_plays_from_the_network(run):
    agent = sparring.load_agent(run)
    game = after(5)
    probabilities = agent.probabilities(game)
    assert probabilities[5] == 0
    assert agent.predict(game) == probabilities.argmax()
    assert agent.predict(game.observe(1), mask=probabilities > 0) == probabilities.argmax()
    moves = agent.analyze(game).moves
    assert [move.action for move in moves] == np.argsort(-probabilities)[:11].tolist()
    assert {(move.visits, move.value) for move in moves} == {(0, None)}


@pytest.mark.parametrize("simulations", [None, 200])
def test_an_agent_can_be_sent_to_another_process(run, simulations):
    agent = sparring.load_agent(run, simulations=simulations)
    twin = pickle.loads(cloudpickle.dumps(agent))
    assert twin.analyze(after(0, 8, 1, 9)) == agent.analyze(after(0, 8, 1, 9))


def test_its_play_is_recorded_and_watched_without_learning(run, capsys):
    assert main(["record", run, "--output", "demo.safetensors", "--episodes", "2"]) == 0
    assert sparring.load_demonstration("demo.safetensors")[0].masks[0].sum() >= 11
    assert main(["play", run, "--watch", "--simulations", "10"]) == 0
    assert "Game 1: player_0 " in capsys.readouterr().out


def test_a_time_limit_ends_a_search(run, monkeypatch):
    agent = sparring.load_agent(run, seconds=10.5)
    clock = iter(range(10**6))
    monkeypatch.setattr(time, "monotonic", lambda: next(clock))
    assert sum(move.visits for move in agent.analyze(after()).moves) == 11


def test_a_lone_checkpoint_searches_without_importing_the_game(run, monkeypatch):
    game = after(0, 8, 1, 9)
    shutil.copy(next(Path(run, "player").glob("player-*.safetensors")), "lone.safetensors")
    monkeypatch.setitem(sys.modules, "three_in_row", None)
    assert sparring.load_agent("lone.safetensors", simulations=200).predict(game) == 2


@pytest.mark.parametrize(
    ("position", "message"),
    [
        (lambda: after(0, 4, 1, 5, 2), "the game is over"),
        (lambda: after().observe(0), "needs the game itself"),
        (lambda: Sticks(np.random.default_rng(0)), "2 players and 2 actions"),
    ],
)
def test_a_position_that_cannot_be_searched_is_refused(home, position, message):
    agent = sparring.load_agent(home / "results" / "alphazero", simulations=2)
    with pytest.raises(InputError, match=message):
        agent.predict(position())


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("noughts", {"simulations": -1}, "from 0 to 100,000"),
        ("noughts", {"simulations": 2.5}, "whole number"),
        ("noughts", {"seconds": float("nan")}, "above 0"),
        ("phantom", {"simulations": 9}, "would see the cards"),
        ("zoo", {"simulations": 9}, "plain class"),
    ],
)
def test_a_search_that_cannot_be_had_is_refused_at_once(trained, name, options, message):
    with pytest.raises(InputError, match=message):
        sparring.load_agent(trained(name), **options)


def test_what_a_search_would_misread_is_refused(home):
    with pytest.raises(InputError, match="channels first"):
        train("ThreeInRow", "ppo", observations={"observation": {"layout": "channels_last"}})

    environment = {"type": "openspiel", "id": "nim", "agents": {"player_1": {"behavior": "other"}}}
    config = {"environment": environment, "default_settings": {"max_steps": 1}}
    with pytest.raises(InputError, match="several behaviors"):
        sparring.load_agent(sparring.train(config, run_id="two"), "other", simulations=9)


def test_a_ppo_run_searches_an_openspiel_state_that_is_shown_in_another_way(trained):
    state = pyspiel.load_game("connect_four").new_initial_state()
    for column in (0, 6, 0, 6, 0):
        state.apply_action(column)
    assert sparring.load_agent(trained("mover"), simulations=200).predict(state) == 0
    assert state.history() == [0, 6, 0, 6, 0]


def test_evaluate_and_tournament_search(run, capsys):
    assert main(["evaluate", run, "--episodes", "20", "--simulations", "200", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["player"]["wins"] >= 18

    entrants = [run, "three_in_row:vandal", "mcts:5"]
    assert main(["tournament", *entrants, "--games", "10", "--simulations", "200", "--json"]) == 0
    results = json.loads(capsys.readouterr().out)
    assert results["players"][0]["name"] == run
    assert results["matches"][0]["score"] >= 0.8  # The bot's scribbling reached only its copy.


def test_a_person_plays_by_the_games_own_names_and_text(run, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("b2\nq\n"))
    assert main(["play", run, "--simulations", "20"]) == 0
    output = capsys.readouterr().out
    assert "  a b c d\n1 . . . ." in output
    assert "5:b2" in output
    assert "player_1 plays " in output


def test_a_seat_in_a_hidden_game_is_not_shown_the_whole_position(home, capsys, monkeypatch):
    path = str(train("Hidden", "ppo").path)
    monkeypatch.setattr(sys, "stdin", io.StringIO("b2\nq\n"))
    assert main(["play", path]) == 0
    assert "a b c d" not in capsys.readouterr().out
    assert main(["tournament", path, "mcts:5"]) == 2


def test_a_gif_has_the_games_own_picture(home):
    assert main(["play", str(train("Drawn", "ppo").path), "--gif", "game.gif"]) == 0
    with Image.open("game.gif") as animation:
        assert animation.size == (4, 3)


def test_the_export_acts_as_the_agent_does(run):
    assert main(["export", run, "--output", "agent.onnx"]) == 0
    game = after(5, 6)
    mask = np.isin(np.arange(12), game.legal_actions())
    session = onnxruntime.InferenceSession("agent.onnx")
    values = (game.observe(0)[None], mask[None])
    inputs = {part.name: value for part, value in zip(session.get_inputs(), values, strict=True)}
    (probabilities,) = session.run(["probabilities"], inputs)
    assert probabilities[0] == pytest.approx(sparring.load_agent(run).probabilities(game), abs=1e-5)


def test_an_average_of_checkpoints_searches(home):
    run = home / "results" / "alphazero"
    files = [str(path) for path in (run / "player").glob("player-*.safetensors")]
    assert main(["average", files[0], files[0], "--output", "mean.safetensors"]) == 0
    assert sparring.load_agent("mean.safetensors", simulations=200).predict(after(0, 8, 1, 9)) == 2
