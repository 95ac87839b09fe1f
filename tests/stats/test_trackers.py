"""The real libraries, writing to local files alone."""

import json
from pathlib import Path

import pytest

import sparring

LENGTH = "Environment/Episode Length"


@pytest.fixture(autouse=True)
def without_network(monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for name in ("CONFIG", "CACHE", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "home"))


def train(writer, max_steps=128, **arguments):
    behavior = {"hyperparameters": {"buffer_size": 64}, "summary_freq": 64}
    config = {"default_settings": behavior, "stats_writers": [writer]}
    arguments = {"env": "sparring.testing:Discrete", **arguments}
    return sparring.train(config, max_steps=max_steps, seed=1, **arguments)


@pytest.fixture
def wandb():
    wandb = pytest.importorskip("wandb")
    yield wandb
    wandb.teardown()


def wandb_records(folder):
    """The records of every offline run under the folder, as W&B will read them to sync."""
    from wandb.proto.wandb_internal_pb2 import Record

    records = []
    for path in sorted(Path(folder).rglob("offline-run-*/*.wandb")):
        data = path.read_bytes()
        # A log of blocks of 32 KiB, each holding chunks with a header of 7 bytes.
        offset = 7
        pending = b""
        while offset < len(data):
            room = -offset % 32768
            offset += room if room < 7 else 0
            size = int.from_bytes(data[offset + 4 : offset + 6], "little")
            pending += data[offset + 7 : offset + 7 + size]
            if data[offset + 6] in (1, 4):  # A whole record, or the last part of one.
                records.append(Record.FromString(pending))
                pending = b""
            offset += 7 + size
    return records


def wandb_rows(folder):
    histories = [each.history for each in wandb_records(folder) if each.HasField("history")]
    return [
        {item.key or "/".join(item.nested_key): json.loads(item.value_json) for item in each.item}
        for each in histories
    ]


def test_wandb_gets_each_summary_in_one_run_across_a_resume(wandb):
    writer = {"type": "wandb", "project": "mine", "mode": "offline"}
    train(writer)
    run = train(writer, max_steps=192, resume=True)

    rows = wandb_rows(run.path)
    assert sorted((row["global_step"], row[LENGTH]) for row in rows) == [
        (64, 4),
        (128, 4),
        (192, 4),
    ]
    starts = [each.run for each in wandb_records(run.path) if each.HasField("run")]
    assert len({(each.run_id, each.project, each.display_name) for each in starts}) == 1
    assert (starts[0].project, starts[0].display_name) == ("mine", "ppo")
    assert wandb.run is None


@pytest.mark.parametrize("writer", ["wandb", "tensorboard"])
def test_a_wandb_run_of_the_programs_own_is_joined_and_left_open(wandb, writer):
    own = wandb.init(sync_tensorboard=writer == "tensorboard")
    train(writer)
    assert wandb.run is own
    own.finish()
    lengths = [row[tag] for row in wandb_rows("wandb") for tag in row if tag.endswith(LENGTH)]
    assert lengths == [4, 4]


@pytest.fixture
def mlflow():
    return pytest.importorskip("mlflow")


def test_mlflow_gets_metrics_parameters_and_a_status_across_a_failure(mlflow, tmp_path):
    uri = f"sqlite:///{tmp_path}/runs.db"
    writer = {"type": "mlflow", "tracking_uri": uri, "experiment": "mine"}
    client = mlflow.MlflowClient(uri)

    def only_run():
        (run,) = client.search_runs([client.get_experiment_by_name("mine").experiment_id])
        return run

    with pytest.raises(ZeroDivisionError):
        train(writer, callbacks=[lambda event: 1 / 0])
    assert only_run().info.status == "FAILED"
    train(writer, max_steps=192, resume=True)

    run = only_run()
    history = client.get_metric_history(run.info.run_id, LENGTH)
    assert [(each.step, each.value) for each in history] == [(64, 4), (128, 4), (192, 4)]
    assert run.data.params["default_settings.hyperparameters.buffer_size"] == "64"
    assert (run.info.status, run.info.run_name) == ("FINISHED", "ppo")

    mlflow.set_tracking_uri(uri)
    sides = {"player_0": {"behavior": "a (first)"}, "player_1": {"behavior": "b"}}
    with mlflow.start_run() as own:
        train(
            "mlflow",
            env="openspiel:kuhn_poker",
            run_id="two",
            overrides={"environment.agents": sides},
        )
        assert client.get_run(own.info.run_id).info.status == "RUNNING"
    assert {f"a _first_/{LENGTH}", f"b/{LENGTH}"} <= set(
        client.get_run(own.info.run_id).data.metrics
    )
    mlflow.set_tracking_uri(None)
