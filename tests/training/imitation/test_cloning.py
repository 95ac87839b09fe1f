import math

import numpy as np
import pytest
import torch

from sparring import DemoEpisode, save_demonstration
from sparring.nn import ActionDistribution
from sparring.specs import ActionSpec
from sparring.training.imitation.cloning import cloning_loss

UNPAID = {"extrinsic": {"strength": 0}}


def test_the_loss_is_the_masked_cross_entropy_plus_the_squared_error():
    mask = torch.tensor([[True, True, False]])
    certain = torch.full((1, 2), -30.0)
    mean = torch.zeros(1, 2)
    logits = torch.zeros(1, 3)
    actions = ActionDistribution(ActionSpec(2, [3]), mean, certain, logits, mask)
    continuous = torch.tensor([[1.0, 0.0]])
    discrete = torch.tensor([[1]])
    loss = cloning_loss(actions, continuous, discrete, np.random.default_rng(0))
    assert loss.item() == pytest.approx(math.log(2) + (1 + 0) / 2)


@pytest.fixture
def rates(build, monkeypatch):
    """The learning rate of each gradient step in one update, on a demonstration of 40 steps."""
    save_demonstration("play", [DemoEpisode(np.zeros((40, 2)), discrete=[0] * 40)])

    def rates(at=0, **keys):
        hyper = {"batch_size": 10, "learning_rate": 0.1}
        seen = []
        trainer = build(hyperparameters=hyper, behavioral_cloning={"demo_path": "play", **keys})
        cloning = trainer.cloning
        monkeypatch.setattr(cloning.optimizer, "step", lambda loss, rate: seen.append(rate))
        cloning.update(at)
        return seen

    return rates


def test_the_keys_set_the_number_of_gradient_steps(rates):
    assert len(rates()) == 3 * 40 // 10
    assert len(rates(num_epoch=1, batch_size=20)) == 40 // 20
    assert len(rates(samples_per_update=20)) == 3 * 20 // 10
    assert len(rates(batch_size=1000)) == len(rates(samples_per_update=1)) == 3


def test_the_rate_falls_over_steps_and_then_cloning_stops(rates):
    assert rates(at=10**6, strength=0.5)[0] == pytest.approx(0.05)
    assert rates(at=75, steps=100)[0] == pytest.approx(0.025)
    assert rates(at=100, steps=100) == []


@pytest.mark.parametrize("trainer_type", ["ppo", "poca", "sac"])
def test_cloning_alone_teaches_hybrid_actions(train_toy, hybrid_demo, score, trainer_type):
    run = train_toy(
        "Hybrid",
        trainer_type=trainer_type,
        hyperparameters={"steps_per_update": 32} if trainer_type == "sac" else {},
        network_settings={"hidden_units": 16, "normalize": True},
        reward_signals=UNPAID,
        behavioral_cloning={"demo_path": hybrid_demo, "num_epoch": 8},
        max_steps=192,
    )
    assert score(run) > 0.9  # Chance is 0.35.
    assert run.metrics["a"]["Losses/Pretraining Loss"] > 0


@pytest.mark.parametrize("trainer_type", ["ppo", "poca"])
def test_a_signal_of_strength_0_leaves_the_policy_alone(train_toy, trainer_type):
    def policy(steps):
        keys = {
            "trainer_type": trainer_type,
            "hyperparameters": {"beta": 0},
            "reward_signals": UNPAID,
        }
        run = train_toy("Discrete", f"run{steps}", max_steps=steps, **keys)
        return [weights.tolist() for weights in run.trainers["a"].policy.parameters()]

    assert policy(64) == policy(128)


@pytest.fixture
def memory_demo():
    """Perfect play of the Memory toy, which shows a choice in step 1 and asks for it in step 4."""
    shown = [[[1 - cue, cue, 0], [0, 0, 0], [0, 0, 0], [0, 0, 1]] for cue in (0, 1)]
    save_demonstration("memory", [DemoEpisode(shown[cue], discrete=[cue] * 4) for cue in (0, 1)])
    return "memory"


def test_cloning_alone_teaches_what_must_be_remembered(train_toy, memory_demo, score):
    network = {"hidden_units": 16, "memory": {"memory_size": 16, "sequence_length": 4}}
    cloning = {"demo_path": memory_demo, "num_epoch": 60}
    run = train_toy(
        "Memory", network_settings=network, reward_signals=UNPAID, behavioral_cloning=cloning
    )
    assert score(run) == 1


def test_a_sequence_starts_with_the_memory_that_the_one_before_ended_on(build):
    seen = np.arange(10, dtype=np.float32).reshape(5, 2)
    save_demonstration("play", [DemoEpisode(seen, discrete=[0] * 5)])
    network = {"memory": {"memory_size": 4, "sequence_length": 3}}
    cloning = {"demo_path": "play", "num_epoch": 1}
    trainer = build(network_settings=network, behavioral_cloning=cloning)
    _, after_three = trainer.policy([torch.from_numpy(seen[:3])], None, torch.zeros(1, 4))
    trainer.cloning.update(0)
    first, second = trainer.cloning.state_dict()["memory"].tolist()
    assert first == [0] * 4
    assert second == pytest.approx(after_three.memory[0].tolist(), abs=1e-5)


def test_a_resumed_run_may_take_up_cloning_and_give_it_up(train_toy, hybrid_demo):
    train_toy("Hybrid")
    cloning = {"demo_path": hybrid_demo}
    cloned = train_toy("Hybrid", resume=True, max_steps=128, behavioral_cloning=cloning)
    assert "Losses/Pretraining Loss" in cloned.metrics["a"]
    plain = train_toy("Hybrid", resume=True, max_steps=192).trainers["a"]
    assert plain.cloning is None
    assert plain.steps == 192
