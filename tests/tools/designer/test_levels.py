import json
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import sparring
from sparring.errors import InputError
from sparring.running.trained.levels.calibration import spaced_levels
from sparring.running.trained.levels.level import Level

PILE = "game:parlour:Pile"
EXAMPLE = Path(__file__).parents[3] / "examples" / "play_onnx.py"
# The example may import neither of these.
ALONE = (
    "import runpy, sys; sys.modules.update(torch=None, sparring=None); sys.argv.pop(0); "
    "runpy.run_path(sys.argv[0], run_name='__main__')"
)


def pile(size):
    from parlour import Pile

    return Pile(None, size)


def test_levels_are_spaced_evenly_with_room_above_random_play():
    candidates = [Level(1.0), Level(5.0)]
    # With the point that tells equals apart, they are 400 and 500 below. That makes steps of 100.
    levels = spaced_levels(candidates, [0, -399, -498])
    assert [levels[number].temperature for number in (5, 4, 3, 2, 1)] == [1, 2, 3, 4, 5]


def test_in_a_deep_game_a_step_is_at_most_230_points():
    levels = spaced_levels([Level(0.5, 1.0), Level(0.5, 0.0)], [0, -2299, -5000])
    assert [levels[number].search_share for number in (5, 4, 3, 2, 1)] == [1, 0.9, 0.8, 0.7, 0.6]


def test_full_strength_is_perfect_and_a_beginner_errs_plausibly(run_of):
    def moves(level):
        agent = sparring.load_agent(run_of(PILE, taught=True), level=level, seed=0)
        return Counter(agent.predict(pile(7)) for _ in range(20 if level == 5 else 400))

    assert moves(5) == {0: 20}  # It leaves six.
    beginner = moves(1)
    assert beginner[0] > beginner[1] > 0
    assert beginner[0] > beginner[2]


def test_levels_are_calibrated_once_for_each_set_of_weights(run_of, caplog):
    shutil.copytree(run_of("game:parlour:Secret"), "run", ignore=shutil.ignore_patterns("levels*"))
    caplog.set_level("INFO", "sparring")
    for level in (5, 2, 3):
        sparring.load_agent("run", level=level)
    assert sum("Calibrating" in message for message in caplog.messages) == 1

    overrides = {"default_settings.max_steps": 200, "behaviors.player.max_steps": 200}
    sparring.train(
        "run/configuration.yaml", results_dir=".", run_id="run", resume=True, overrides=overrides
    )
    sparring.load_agent("run", level=2)
    assert len(json.loads(Path("run/levels.json").read_text())["weights"]) == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "is damaged"),
        ('{"version": 1, "weights": {"a": {}}}', "is damaged"),
        ('{"version": 2}', "newer"),
    ],
)
def test_a_bad_record_is_named_and_kept(run_of, content, message):
    shutil.copytree(run_of("game:parlour:Secret"), "run")
    Path("run/levels.json").write_text(content)
    with pytest.raises(InputError, match=rf"levels\.json .*{message}"):
        sparring.load_agent("run", level=1)
    assert Path("run/levels.json").read_text() == content


@pytest.mark.parametrize(
    "options", [{"level": 0}, {"level": 2.0}, {"level": True}, {"level": 5, "simulations": 9}]
)
def test_a_bad_level_is_refused(run_of, options):
    with pytest.raises(InputError, match="level"):
        sparring.load_agent(run_of(PILE), **options)


def test_a_game_that_was_given_from_python_is_given_again_for_a_level():
    from parlour import Pile

    overrides = {"stats_writers": [], "behaviors.agent.hyperparameters.workers": 1}
    path = sparring.train(env=Pile, max_steps=50, seed=0, overrides=overrides).path
    with pytest.raises(InputError, match="Give the env again"):
        sparring.load_agent(path, level=5)
    assert sparring.load_agent(path, level=5, env=Pile).predict(pile(5)) == 1
    with pytest.raises(InputError, match="no effect without a level"):
        sparring.load_agent(path, env=Pile)


def test_a_task_without_rivals_has_no_weaker_levels(trained):
    with pytest.raises(InputError, match="two or more teams"):
        sparring.load_agent(trained("pole"), level=1)


def test_the_terminal_plays_at_a_level(command, run_of):
    printed = command(
        "play", run_of(PILE, taught=True), "--level", 5, "--seat", 1, typed="one\n" * 2
    )
    assert re.findall(r"plays (\w+)", printed) == ["one", "two", "two"]
    assert "You lose." in printed


@pytest.mark.parametrize("taught", [True, False])
def test_the_exported_value_is_the_agents(command, run_of, taught):
    run = run_of(PILE, taught=taught)
    command("export", run, "--output", "pile.onnx", "--value")
    model = onnxruntime.InferenceSession("pile.onnx")
    inputs = {
        "observation": np.array([pile(size).observe(0) for size in (2, 3)], np.float32),
        "observation.seat": np.zeros(2, np.int64),
        "action_mask": np.ones((2, 3), bool),
    }
    (values,) = model.run(["value"], inputs)
    if taught:
        assert values[0] > 0 > values[1]
    agent = sparring.load_agent(run)
    assert values == pytest.approx([agent.analyze(pile(size)).value for size in (2, 3)], abs=1e-4)


def test_an_exported_level_draws_as_the_loaded_one(command, run_of, monkeypatch):
    run = run_of(PILE, taught=True)
    command("export", run, "--output", "pile.onnx", "--levels")
    model = onnxruntime.InferenceSession("pile.onnx")
    temperatures = json.loads(model.get_modelmeta().custom_metadata_map["sparring_levels"])
    assert "5" not in temperatures  # It searches.

    monkeypatch.syspath_prepend(EXAMPLE.parent)
    from play_onnx import Opponent

    opponent = Opponent(model, temperatures["1"], np.random.default_rng(0))
    network = sparring.load_agent(run).probabilities(pile(7))
    level = sparring.load_agent(run, level=1).probabilities(pile(7))
    assert opponent.chances(network, np.ones(3, bool)) == pytest.approx(level, abs=1e-4)


@pytest.mark.parametrize(("game", "memory"), [("Pile", False), ("Secret", True)])
def test_the_example_plays_a_whole_game_without_torch(command, run_of, game, memory):
    run = run_of(f"game:parlour:{game}", taught=not memory, memory=memory)
    command("export", run, "--output", "model.onnx", "--levels", *([] if memory else ["--value"]))
    shutil.copy(Path(__file__).with_name("parlour.py"), ".")
    words = [EXAMPLE, "model.onnx", f"parlour:{game}", "--levels", "2", "1", "--seed", "0"]
    printed = subprocess.check_output([sys.executable, "-c", ALONE, *words], text=True)
    assert printed.startswith("player_0 plays ")
    assert printed.splitlines()[-1] in ("Returns: 1 -1", "Returns: -1 1")


def test_an_agent_with_memory_has_no_value_to_export(command, run_of):
    run = run_of("game:parlour:Secret", memory=True)
    assert "has memory" in command("export", run, "--output", "a.onnx", "--value", status=2)
