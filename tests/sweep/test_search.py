import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from sparring.config import load_config
from sparring.sweep.space import Range, read_space
from sparring.sweep.trial import stop_path

optuna = pytest.importorskip("optuna")

FOLDER = Path("results/pole-sweep")
BETA = "behaviors.pole.hyperparameters.beta"
UNITS = "behaviors.pole.network_settings.hidden_units"
REWARD = "Environment/Cumulative Reward"


def beta_of(setting):
    return load_config(FOLDER / setting / "config.yaml").behaviors["pole"].hyperparameters.beta


@pytest.fixture(autouse=True)
def quick(monkeypatch, launcher):
    monkeypatch.setattr("sparring.sweep.search.POLL_SECONDS", 0)
    monkeypatch.setattr("sparring.sweep.search.JUDGE_SECONDS", -1)
    launcher.script = lambda setting, seed: [{"step": 200, REWARD: -abs(beta_of(setting) - 0.3)}]


@pytest.mark.parametrize(
    ("key", "text", "expected"),
    [
        (BETA, "0..1", Range(0.0, 1.0, False)),
        (BETA, "log:1e-5..1e-2", Range(1e-5, 1e-2, True)),
        (BETA, " 0.1 .. .5 ", Range(0.1, 0.5, False)),
        (UNITS, "log:16..1e2", Range(16, 100, True)),
        ("environment.args.gravity", "-12..-8.5", Range(-12.0, -8.5, False)),
        (UNITS, "8,16", ["8", "16"]),
    ],
)
def test_a_range_takes_the_type_of_its_key(key, text, expected):
    assert repr(read_space([f"{key}={text}"], load_config("pole.yaml"))[key]) == repr(expected)


def test_the_search_closes_in_on_the_best_value(sweep):
    results = json.loads(sweep("--search", f"{BETA}=0..1", "--trials", 30, "--json").out)
    best = results["settings"][0]
    assert len(results["settings"]) == 30
    assert best["values"][BETA] == beta_of(best["name"]) == pytest.approx(0.3, abs=0.03)


def test_a_loss_is_minimised_and_seeds_are_averaged(sweep, launcher):
    launcher.script = lambda setting, seed: [{"step": 200, "Losses/Mine": beta_of(setting) + seed}]
    sweep("--search", f"{BETA}=0.25,0.5", "--trials", 6, "--seeds", 2)
    storage = optuna.storages.journal.JournalFileBackend(str(FOLDER / "optuna.log"))
    study = optuna.load_study(
        study_name="sparring", storage=optuna.storages.JournalStorage(storage)
    )
    assert (study.best_params, study.best_value) == ({BETA: "0.25"}, -(0.25 + 0.5))


def test_a_search_goes_on_after_a_stop_and_repeats_nothing(sweep, launcher):
    flags = ("--search", f"{BETA}=0..1", "--trials", 6)
    script = launcher.script

    def interrupting(setting, seed):
        if setting == "setting-2":
            signal.raise_signal(signal.SIGINT)
        return script(setting, seed)

    launcher.script = interrupting
    sweep(*flags, status=130)
    launcher.script = script
    launcher.started.clear()
    results = json.loads(sweep(*flags, "--json").out)

    assert launcher.started == [f"setting-{number}/seed-0" for number in (3, 4, 5)]
    assert len({row["values"][BETA] for row in results["settings"]}) == 6
    assert "6 settings already" in sweep(*flags).err


@pytest.mark.parametrize(("flags", "pruned"), [((), 1), (("--no-pruning",), 0)])
def test_a_trial_that_lags_is_pruned(sweep, launcher, flags, pruned):
    def rows(reward, count):
        return [{"step": 20 * stage, REWARD: reward} for stage in range(1, count + 1)]

    launcher.script = lambda setting, seed: rows(1, 10)
    usual_poll = launcher.poll

    def poll():
        (trial,) = launcher.running
        run = FOLDER / trial.name
        if trial.name != "setting-4/seed-0":
            return usual_poll()
        if run.exists():
            launcher.running.clear()
            return [(trial, "Stopped by SIGTERM." if stop_path(run).exists() else None)]
        run.mkdir()
        lines = [json.dumps({"trainer": "pole", **row}) + "\n" for row in rows(0, 4)]
        (run / "metrics.jsonl").write_text("".join(lines))
        return []

    launcher.poll = poll
    often = ("--set", "behaviors.pole.summary_freq=20", "--jobs", 1)
    printed = sweep("--search", f"{BETA}=0..1", "--trials", 6, *often, *flags).out
    statuses = [
        each["status"] for each in json.loads((FOLDER / "results.json").read_text())["trials"]
    ]
    assert (statuses.count("pruned"), statuses.count("finished")) == (pruned, 6 - pruned)
    assert ("1 of 6 settings lagged" in printed) == bool(pruned)


def test_failures_and_impossible_settings_do_not_end_a_search(sweep, launcher):
    script = launcher.script
    launcher.script = lambda setting, seed: (
        "NaN" if len(launcher.started) == 1 else script(setting, seed)
    )
    # Each end is valid with the config's other keys, but memory needs batch_size >= its length.
    lengths = "behaviors.pole.network_settings.memory.sequence_length=2,32"
    batches = "behaviors.pole.hyperparameters.batch_size=4,32"
    printed = sweep("--search", lengths, "--search", batches, "--trials", 12, "--jobs", 1)
    assert "failed: NaN" in printed.err
    assert "is not trained" in printed.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--search", f"{BETA}=1..0"], "the lower first"),
        (["--search", f"{BETA}=log:0..1"], "must begin above 0"),
        (["--search", f"{BETA}=-1..1"], "must be >= 0"),
        (["--search", f"{BETA}=0.1"], "expected LOW..HIGH"),
        (["--search", f"{UNITS}=0.5..8"], "whole number"),
        (["--search", f"{BETA}a=0..1"], "Did you mean 'beta'"),
        (["--search", "env_settings.seed=1..9"], "Use --seeds"),
        (["--search", f"{BETA}=0..1", "--grid", f"{UNITS}=8,9"], "cannot be combined"),
        (["--search", f"{BETA}=0..1", "--trials", "0"], "from 1 to"),
        (["--trials", "3"], "are for --search"),
    ],
)
def test_a_bad_flag_is_refused_before_anything_is_written(sweep, flags, message):
    assert message in sweep(*flags, status=2).err
    assert not Path("results").exists()


def test_a_folder_keeps_to_its_own_search(sweep):
    sweep("--search", f"{BETA}=0..1", "--trials", 2)
    record = (FOLDER / "sweep.json").read_text()
    assert "another --search" in sweep("--search", f"{BETA}=0..2", status=2).err
    assert "another seeds" in sweep("--search", f"{BETA}=0..1", "--seeds", 2, status=2).err
    assert "holds a search" in sweep("--grid", f"{BETA}=0,1", status=2).err
    assert (FOLDER / "sweep.json").read_text() == record


def test_a_real_trial_saves_and_stops_when_its_marker_appears(monkeypatch):
    monkeypatch.setenv("SPARRING_STOP_FILE", "marker")
    endless = ["pole.yaml", "--set", "behaviors.pole.max_steps=1e9"]
    command = [sys.executable, "-m", "sparring.cli.trial", "train", *endless]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as trial:
        while trial.poll() is None and not Path("results/ppo/metrics.jsonl").exists():
            time.sleep(0.1)
        Path("marker").touch()
        assert trial.wait(60) == 128 + signal.SIGTERM
    assert list(Path("results/ppo/pole").glob("*.safetensors"))
