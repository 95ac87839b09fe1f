"""The benchmarks still start, and train through the command line. No figure is checked here."""

import importlib
import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import sparring

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the benchmarks need POSIX")

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
SCRIPTS = sorted(path.stem for path in BENCHMARKS.glob("*.py"))
# The optional packages that each script imports.
NEEDS = {
    "chess_moves": ["sparring_chess"],
    "designer": ["flask"],
    "fuzz": ["atheris", "sparring_unity"],
    "hidden": ["pyspiel"],
    "nfsp_leduc": ["pyspiel", "tree"],
    "offline": ["minari"],
    "peer_training": ["stable_baselines3"],
    "ppo": ["pyspiel"],
    "record_minari": ["minari"],
    "scaling": ["pyspiel", "ray", "sparring_ray"],
    "selfplay": ["pyspiel"],
    "suite_sb3": ["stable_baselines3"],
    "sudoku": ["sparring_sudoku"],
    "unity": ["onnxruntime"],
}
WITHOUT_ARGUMENTS = {
    "clocked_envs",
    "command_line",
    "harness",
    "peer_training",
    "rescaled",
    "suite_sb3",
    "sweep_interval",
    "workloads",
}
TINY = {
    "environment": {"type": "gymnasium", "id": "CartPole-v1", "copies": 2},
    "behaviors": {"pole": {"max_steps": 8}},
    "stats_writers": ["jsonl"],
}


@pytest.fixture(autouse=True)
def importable_scripts(monkeypatch):
    """The scripts import each other by bare names, which other tests must not see."""
    monkeypatch.syspath_prepend(BENCHMARKS)
    yield
    for name in SCRIPTS:
        sys.modules.pop(name, None)


@pytest.fixture(autouse=True)
def tunings(monkeypatch):
    """Notes each time that the command would tune this process, which other tests share."""
    calls = []
    monkeypatch.setattr("sparring.cli.tune_process", lambda: calls.append("tuned"))
    return calls


@pytest.fixture
def train():
    return importlib.import_module("command_line").train


@pytest.mark.parametrize("script", SCRIPTS)
def test_each_script_starts(script, monkeypatch, capsys):
    for package in NEEDS.get(script, []):
        pytest.importorskip(package)
    if script in WITHOUT_ARGUMENTS:
        importlib.import_module(script)
        return

    monkeypatch.setattr("sys.argv", [script, "--help"])
    with pytest.raises(SystemExit) as stop:
        runpy.run_path(str(BENCHMARKS / f"{script}.py"), run_name="__main__")
    assert stop.value.code == 0
    assert capsys.readouterr().out.startswith("usage:")


def test_training_takes_the_path_that_tunes_the_process(train, tunings, tmp_path):
    own_arguments = list(sys.argv)
    overrides = {"behaviors.pole.network_settings": {"hidden_units": 4, "memory": None}}
    train(TINY, tmp_path / "run", seed=7, overrides=overrides)

    assert tunings == ["tuned"]
    assert sys.argv == own_arguments
    stored = sparring.load_config(tmp_path / "run" / "configuration.yaml")
    assert stored.env_settings.seed == 7
    assert stored.behaviors["pole"].network_settings.hidden_units == 4
    assert sparring.load_trainer(tmp_path / "run").steps >= 8


def test_a_failed_command_ends_the_benchmark_with_its_status(train, tmp_path, capsys):
    with pytest.raises(SystemExit) as stop:
        train(TINY, tmp_path / "run", seed=1, overrides={"behaviors.pole.max_steps": "many"})
    assert stop.value.code == 2
    assert "max_steps" in capsys.readouterr().err


def test_standard_output_is_one_line_of_json_for_each_run(capsys):
    harness = importlib.import_module("harness")

    def tiny(seed):
        return harness.train_example("cartpole", seed, {"behaviors.cartpole.max_steps": 8}).cost

    harness.main({"tiny": tiny}, words=["--seeds", "1", "2"])
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(line["case"], line["seed"]) for line in lines] == [("tiny", 1), ("tiny", 2)]
    assert all(line["steps"] >= 8 for line in lines)


def test_the_contestant_reports_sparrings_figures():
    peers = importlib.import_module("peers")
    workloads = importlib.import_module("workloads")
    workload = workloads.ppo(width=4, copies=2, buffer=16, batch=16, epochs=1, rounds=1)
    figures = peers.run_contestant(workload, "sparring", threads=1, seed=1)
    assert set(figures) == {
        "steps_per_second",
        "steps_per_cpu_second",
        "startup_seconds",
        "peak_mb",
    }


def test_the_contestant_loads_without_sparring():
    """The peers' Python has no Sparring."""
    program = "import sys; sys.modules['sparring'] = None; import contestant"
    subprocess.run([sys.executable, "-B", "-c", program], cwd=BENCHMARKS, check=True)
