"""`torch_settings.precision`. Where bfloat16 is not native, torch emulates it."""

import logging

import numpy as np
import pytest
import torch
import yaml

import sparring
from sparring.running import hardware
from sparring.running.starter import precision as starter_precision
from sparring.training import Tape, Trainer

HYPERPARAMETERS = {
    "ppo": {"batch_size": 32, "buffer_size": 128, "learning_rate": 0.01},
    "sac": {"batch_size": 16, "steps_per_update": 8},
}


@pytest.fixture
def train(tmp_path):
    def train(trainer_type="ppo", toy="Hybrid", precision="bfloat16", steps=256, **network):
        behavior = {
            "trainer_type": trainer_type,
            "hyperparameters": HYPERPARAMETERS.get(trainer_type, {}),
            "network_settings": {"hidden_units": 32, **network},
            "max_steps": steps,
        }
        config = {
            "environment": {"type": "gymnasium", "id": f"sparring.testing:{toy}", "copies": 4},
            "behaviors": {"toy": behavior},
            "torch_settings": {"precision": precision},
            "stats_writers": [],
        }
        return sparring.train(config, results_dir=tmp_path, seed=1, force=True)

    return train


@pytest.fixture
def native(monkeypatch):
    """Sets whether the CPU says that it has bfloat16."""

    def native(has_it):
        capabilities = {"amx_bf16": has_it}
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities, raising=False)

    return native


def weights(run):
    return [tensor.tolist() for tensor in run.trainers["toy"].network.state_dict().values()]


def test_hidden_layers_learn_in_bfloat16_and_all_else_stays_float32(train):
    policy = train().trainers["toy"].policy
    seen = []
    for layer in (policy.body.dense[0], policy.body.dense[2], policy.head.layer):
        layer.register_forward_hook(lambda _, __, output: seen.append(output.dtype))
    obs = np.zeros((1, *policy.spec.observations[0].shape), np.float32)

    policy([torch.from_numpy(obs)])
    assert seen == [torch.bfloat16, torch.bfloat16, torch.float32]
    seen.clear()
    policy.act((obs,), None, np.zeros((1, 0), np.float32), np.random.default_rng(0))
    assert seen == [torch.float32] * 3
    assert {weight.dtype for weight in policy.parameters()} == {torch.float32}


@pytest.mark.parametrize("trainer_type", HYPERPARAMETERS)
def test_replays_in_bfloat16_are_the_plain_steps(train, monkeypatch, trainer_type):
    replayed = train(trainer_type)
    assert replayed.trainers["toy"].tape.replays > 10
    assert weights(replayed) != weights(train(trainer_type, precision="float32"))
    monkeypatch.setattr(Tape, "usable", False)
    assert weights(replayed) == weights(train(trainer_type))


@pytest.mark.parametrize(
    ("toy", "network"),
    [
        ("Discrete", {"layer_norm": True}),
        ("Goals", {}),
        ("Memory", {"memory": {"memory_size": 16, "sequence_length": 4}}),
    ],
)
def test_a_network_learns_in_bfloat16(train, toy, network):
    run = train(toy=toy, steps=2048, **network)
    assert sparring.evaluate(run, episodes=50).mean_reward > 0.9


@pytest.mark.parametrize("toy", ["Vision", "Entities"])
def test_encoders_follow_the_key(train, toy):
    """Emulated, they are too slow to learn the task here."""
    assert weights(train(toy=toy, steps=32)) != weights(
        train(toy=toy, precision="float32", steps=32)
    )


def test_auto_is_bfloat16_only_where_that_is_native(native, caplog):
    cpu = torch.device("cpu")
    native(True)
    assert hardware.pick_dtype("auto", cpu) == torch.bfloat16
    assert hardware.pick_dtype("float32", cpu) == torch.float32
    native(False)
    assert hardware.pick_dtype("auto", cpu) == torch.float32
    assert not caplog.text
    assert hardware.pick_dtype("bfloat16", cpu) == torch.bfloat16
    assert "no native bfloat16 was found on this cpu" in caplog.text


def test_a_network_that_cannot_follow_the_key_gets_a_warning(tmp_path, caplog):
    class Idle(Trainer):
        network = torch.nn.Linear(1, 1)

        def update(self):
            self.steps += 1
            return {}

    config = {
        "behaviors": {"idle": {"trainer_type": Idle, "max_steps": 1}},
        "torch_settings": {"precision": "bfloat16"},
        "stats_writers": [],
    }
    with caplog.at_level(logging.WARNING):
        sparring.train(config, results_dir=tmp_path)
    assert "torch_settings.precision: has no effect on idle" in caplog.text


@pytest.mark.parametrize(
    ("is_native", "least_work", "least_gain", "expected"),
    [
        (True, 0, 0, {"precision": "auto"}),
        (False, 0, 0, None),
        (True, 10**12, 0, None),
        (True, 0, 10**6, None),
    ],
)
def test_init_sets_the_key_only_where_it_pays(
    native, monkeypatch, is_native, least_work, least_gain, expected
):
    native(is_native)
    monkeypatch.setattr(starter_precision, "LEAST_WORK", least_work)
    monkeypatch.setattr(starter_precision, "LEAST_GAIN", least_gain)
    starter = sparring.starter_config("gymnasium:sparring.testing:Discrete")
    assert yaml.safe_load(starter).get("torch_settings") == expected
