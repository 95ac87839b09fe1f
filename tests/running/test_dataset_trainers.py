"""What the framework does around a trainer that learns from data."""

import sys
from pathlib import Path
from typing import ClassVar

import attrs
import pytest
import torch

import sparring
from sparring.cli import main
from sparring.errors import CheckpointError, TrainerConfigError


@attrs.frozen(kw_only=True)
class CountSettings:
    needs_environment: ClassVar[bool] = False
    network_keys: ClassVar[tuple[str, ...]] = ("hidden_units",)
    heads: int = attrs.field(default=1, metadata={"fixed": True})


class Count(sparring.Trainer):
    def __init__(self, context):
        super().__init__(context)
        self.network = torch.nn.Linear(1, 1)

    def update(self):
        self.steps += 1
        return {"Losses/Loss": 2.0}

    def evaluate(self):
        return {"Accuracy": 0.25}

    def data_digest(self):
        return Path("data.txt").read_text()


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    """Installs the trainer type `count`, as pip would."""
    dist_info = tmp_path / "count-1.dist-info"
    dist_info.mkdir()
    (dist_info / "METADATA").write_text("Name: count\nVersion: 1\n")
    (dist_info / "entry_points.txt").write_text("[sparring]\ncount = count_plugin\n")
    (tmp_path / "data.txt").write_text("first")
    monkeypatch.setitem(sys.modules, "count_plugin", sys.modules[__name__])
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)


@sparring.hookimpl
def sparring_register(registry):
    registry.trainer("count", CountSettings, "count_plugin:Count")


def train(resume=False, sections=None, **keys):
    config = {
        "behaviors": {"A": {"trainer_type": "count", "max_steps": 2, **keys}},
        **(sections or {}),
    }
    return sparring.train(config, run_id="run", resume=resume)


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"time_horizon": 5}, "time_horizon"),
        ({"reward_signals": {"curiosity": {}}}, "reward_signals"),
        ({"evaluation": {"episodes": 3}}, "evaluation.episodes"),
        (
            {"network_settings": {"hidden_units": 3, "normalize": True}},
            "network_settings.normalize",
        ),
    ],
)
def test_a_key_that_it_does_not_read_is_named(keys, named, caplog):
    train(**keys)
    (warning,) = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    assert f"behaviors.A.{named}: has no effect" in warning


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"self_play": {}}, "self_play: cannot be used"),
        ({"behavioral_cloning": {"demo_path": "data.txt"}}, "behavioral_cloning: cannot be used"),
        (
            {"sections": {"environment": {"type": "gymnasium", "id": "CartPole-v1"}}},
            "environment: every behavior",
        ),
        (
            {"sections": {"environment_parameters": {"size": 1}}},
            "environment_parameters: every behavior",
        ),
        (
            {"sections": {"behaviors": {}, "default_settings": {"trainer_type": "count"}}},
            "needs an entry",
        ),
    ],
)
def test_what_needs_play_is_refused(keys, message):
    with pytest.raises(TrainerConfigError, match=message):
        train(**keys)


@pytest.mark.parametrize(
    "command",
    [
        "train results/run/configuration.yaml --inference",
        "export results/run --output model.onnx",
        "record results/run --output demo.safetensors",
        "play results/run",
        "play results/run --watch",
        "tournament results/run random",
    ],
)
def test_a_command_that_plays_says_why_it_cannot(command, capsys):
    train()
    assert main(command.split()) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert "environment" in message
    assert "Unity" not in message


def test_a_changed_network_or_data_set_is_refused_on_resume(capsys):
    train()
    with pytest.raises(CheckpointError, match="heads was 1 and is now 2"):
        train(resume=True, hyperparameters={"heads": 2})
    assert train(resume=True, max_steps=3).trainers["A"].steps == 3
    Path("data.txt").write_text("second")
    with pytest.raises(CheckpointError, match="data set"):
        train(resume=True, max_steps=4)
    assert main(["evaluate", "results/run"]) == 0
    assert "data set of A has changed" in capsys.readouterr().err


def test_a_resume_names_the_plugin_that_is_gone(capsys):
    train()
    Path("count-1.dist-info/entry_points.txt").unlink()
    Path("again.yaml").write_text(
        "behaviors: {A: {trainer_type: count}}\ncheckpoint_settings: {run_id: run}"
    )
    named = "needs the trainer type 'count'. Install the plugin count,"
    for config in ("results/run/configuration.yaml", "again.yaml"):
        assert main(["train", config, "--resume"]) == 2
        assert named in capsys.readouterr().err
    with pytest.raises(TrainerConfigError, match=named):
        train(resume=True)
    # In the first case no checkpoint is asked for, and in the second there is none.
    for flags in (["--force"], ["--resume", "--run-id", "other"]):
        assert main(["train", "again.yaml", *flags]) == 2
        assert "again.yaml:1" in capsys.readouterr().err


def test_progress_and_evaluate_show_its_own_metrics(capsys):
    train(evaluation={"interval": 2})
    assert "loss   2.0000  accuracy   0.2500" in capsys.readouterr().out
    assert main(["evaluate", "results/run"]) == 0
    assert capsys.readouterr() == ("A at step 2:\n  Accuracy: 0.25\n", "")
    assert main(["evaluate", "results/run", "--episodes", "5"]) == 0
    assert "no effect" in capsys.readouterr().err


def test_it_trains_beside_a_trainer_that_plays():
    environment = {"type": "gymnasium", "id": "sparring.testing:Discrete"}
    player = {"max_steps": 32, "hyperparameters": {"buffer_size": 32, "batch_size": 32}}
    behaviors = {"A": {"trainer_type": "count", "max_steps": 5}, "B": player}
    run = train(sections={"environment": environment, "behaviors": behaviors})
    assert run.trainers["A"].steps == 5
    assert run.trainers["B"].steps >= 32
    (file,) = (run.path / "A").glob("A-*.safetensors")
    assert sparring.load_trainer(file.rename("alone.safetensors")).steps == 5
