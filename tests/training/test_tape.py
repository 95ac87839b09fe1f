"""A replayed gradient step is the plain one, to the bit."""

import pytest

import sparring
from sparring.fastpath import buffers
from sparring.training import Tape

HYPERPARAMETERS = {
    "ppo": {"batch_size": 16, "buffer_size": 66, "max_grad_norm": 0.5},
    "mmd": {"batch_size": 16, "buffer_size": 64, "barrier_ratio": 0.1},
    "sac": {"batch_size": 16, "steps_per_update": 6},
}


@pytest.fixture
def train(tmp_path):
    def train(trainer_type, toy, **keys):
        behavior = {
            "trainer_type": trainer_type,
            "hyperparameters": {**HYPERPARAMETERS[trainer_type], **keys.pop("hyper", {})},
            "network_settings": {
                "hidden_units": 16,
                "normalize": toy != "Vision",
                **keys.pop("network", {}),
            },
            "max_steps": 192,
            **keys,
        }
        environment = {"type": "gymnasium", "id": f"sparring.testing:{toy}", "copies": 6}
        environment["args"] = {"size": 4} if toy == "Vision" else {}
        config = {"environment": environment, "behaviors": {"toy": behavior}, "stats_writers": []}
        run = sparring.train(config, results_dir=tmp_path, seed=1, force=True)
        trainer = run.trainers["toy"]
        weights = {name: tensor.tolist() for name, tensor in trainer.network.state_dict().items()}
        losses = {
            tag: value for tag, value in run.metrics["toy"].items() if tag.startswith("Losses/")
        }
        return trainer.tape.replays, (weights, losses)

    return train


@pytest.mark.parametrize("trainer_type", HYPERPARAMETERS)
@pytest.mark.parametrize(
    ("toy", "network"),
    [
        ("Discrete", {"activation": "relu"}),
        ("Continuous", {"activation": "tanh"}),
        ("Hybrid", {}),
        ("Hybrid", {"hidden_layers": [12, 8], "critic_layers": [20], "layer_norm": True}),
        ("Goals", {"value_head": "hyper"}),
        ("Vision", {"activation": "gelu", "vis_encode_type": {"type": "board", "channels": 2}}),
    ],
)
def test_a_run_ends_the_same_with_and_without_replays(
    train, monkeypatch, trainer_type, toy, network
):
    # So that these small buffers are reused too.
    monkeypatch.setattr(buffers, "SHARED_FROM_BYTES", 64)
    replays, replayed = train(trainer_type, toy, network=network)
    monkeypatch.setattr(Tape, "usable", False)
    none, plain = train(trainer_type, toy, network=network)
    assert replays > 10
    assert none == 0
    assert replayed == plain


@pytest.mark.parametrize(
    ("trainer_type", "hyper"),
    [
        ("ppo", {"value_clip": 0.01}),
        ("ppo", {"target_kl": 1e-3, "num_epoch": 8, "learning_rate": 1e-3}),
        ("sac", {"n_step": 3, "normalize_returns": True, "noise_correlation": 0.5}),
    ],
)
def test_replays_serve_the_keys_that_change_a_step(train, monkeypatch, trainer_type, hyper):
    replays, replayed = train(trainer_type, "Hybrid", hyper=hyper)
    monkeypatch.setattr(Tape, "usable", False)
    _, plain = train(trainer_type, "Hybrid", hyper=hyper)
    assert replays > 10
    assert replayed == plain


@pytest.mark.parametrize(
    ("toy", "keys"),
    [
        ("Entities", {}),  # The encoder trims each batch to its longest list.
        ("Memory", {"network": {"memory": {"memory_size": 8, "sequence_length": 4}}}),
        ("Discrete", {"reward_signals": {"rnd": {}}}),
    ],
)
def test_steps_that_differ_from_batch_to_batch_are_not_replayed(train, toy, keys):
    assert train("ppo", toy, **keys)[0] == 0


def test_a_network_with_hooks_is_not_replayed(tmp_path):
    config = {
        "environment": {"type": "gymnasium", "id": "CartPole-v1"},
        "behaviors": {"pole": {"max_steps": 8}},
    }
    builtin = sparring.train(config | {"stats_writers": []}, results_dir=tmp_path).trainers["pole"]
    assert builtin.tape.usable
    with builtin.critic.head.register_forward_hook(lambda *_: None):
        assert not Tape(builtin, builtin.signals).usable
