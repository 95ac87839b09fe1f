import json
from pathlib import Path

import attrs
import pytest

from sparring.cli import main
from sparring.discovery import discover

CONFIG = """\
environment: {type: gymnasium, id: CartPole-v1, copies: 2}
behaviors:
  pole:
    hyperparameters: {batch_size: 32, buffer_size: 32, num_epoch: 1}
    network_settings: {hidden_units: 8, num_layers: 1}
    max_steps: 200
    summary_freq: 100
stats_writers: [jsonl]
"""


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pole.yaml").write_text(CONFIG)


@pytest.fixture
def command(capsys):
    """Run a command that must end with `status`. Gives what it printed as `out` and `err`."""

    def command(*words, status=0):
        capsys.readouterr()
        found = main([str(word) for word in words])
        printed = capsys.readouterr()
        assert found == status, printed.err
        assert "Traceback" not in printed.err
        return printed

    return command


@attrs.frozen
class ScriptedSettings:
    cores: int = 2


class ScriptedLauncher:
    """A launcher plugin that trains nothing.

    `script(setting, seed)` gives the rows that a trial logs, or its error as a string.
    """

    def __init__(self):
        self.script = lambda setting, seed: [{"step": 100, "Environment/Cumulative Reward": seed}]
        self.started = []
        self.running = []
        self.most_at_once = 0

    def __call__(self, settings):
        self.cores = settings.cores
        return self

    def start(self, trial):
        self.started.append(trial.name)
        self.running.append(trial)
        self.most_at_once = max(self.most_at_once, len(self.running))

    def poll(self):
        trial = self.running.pop(0)
        setting, _, seed = trial.name.partition("/seed-")
        outcome = self.script(setting, int(seed))
        if isinstance(outcome, str):
            return [(trial, outcome)]

        run = Path("results/pole-sweep", trial.name)
        (run / "run_state").mkdir(parents=True)
        (run / "run_state/state-1.safetensors").touch()
        lines = [json.dumps({"trainer": "pole", **row}) + "\n" for row in outcome]
        (run / "metrics.jsonl").write_text("".join(lines))
        return [(trial, None)]

    def close(self):
        self.running.clear()


@pytest.fixture
def launcher(monkeypatch):
    registry = discover()
    launcher = ScriptedLauncher()
    registry.sweep_launcher("scripted", ScriptedSettings, "sparring.sweep:scripted")
    monkeypatch.setattr("sparring.sweep.scripted", launcher, raising=False)
    monkeypatch.setattr("sparring.cli.discover", lambda: registry)
    monkeypatch.setattr("sparring.sweep.schedule.POLL_SECONDS", 0)
    return launcher


@pytest.fixture
def sweep(command, launcher, monkeypatch):
    """Runs `sparring sweep pole.yaml` on the scripted launcher."""
    # Pages take long to draw, and have their own tests.
    monkeypatch.setattr("sparring.sweep.page.render_sweep", lambda results: "")

    def sweep(*words, status=0):
        return command("sweep", "pole.yaml", "--launcher", "scripted", *words, status=status)

    return sweep
