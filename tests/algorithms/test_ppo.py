import pytest
import torch

import sparring
from sparring.training import Batch, Collector


@pytest.fixture
def train(tmp_path):
    def train(toy="Discrete", **changes):
        behavior = {
            "hyperparameters": {"batch_size": 64, "buffer_size": 128, "learning_rate": 0.01},
            "network_settings": {"hidden_units": 16, "normalize": True},
            "max_steps": 256,
        }
        config = {
            "environment": {"type": "gymnasium", "id": f"sparring.testing:{toy}"},
            "behaviors": {"a": behavior},
        }
        overrides = {f"behaviors.a.{key}": value for key, value in changes.items()}
        overrides["stats_writers"] = []
        return sparring.train(config, results_dir=tmp_path, seed=0, force=True, overrides=overrides)

    return train


def weights(run):
    return torch.nn.utils.parameters_to_vector(run.trainers["a"].policy.parameters())


@pytest.mark.parametrize("toy", ["Discrete", "Hybrid"])
def test_the_update_sees_the_probabilities_that_acting_recorded(train, toy):
    trainer = train(toy).trainers["a"]
    trainer.steps = 0
    collector = Collector(trainer.context.make_env(16), seed=0)
    rollout = collector.collect(trainer.plan()).rollouts["a"]
    batch = Batch(rollout, rollout.transitions, trainer.device)
    distribution, _ = trainer.policy(batch.obs, batch.mask)
    log_prob = distribution.log_prob(batch.continuous, batch.discrete)
    assert torch.allclose(log_prob, batch.take(rollout.log_prob), atol=1e-5)


@pytest.mark.parametrize("shared", [False, True])
def test_the_critic_learns_what_is_left_to_win(train, shared):
    settings = {
        "hyperparameters.shared_critic": shared,
        "reward_signals.extrinsic": {"gamma": 0, "strength": 8},
    }
    run = train(max_steps=4000, summary_freq=500, **settings)
    metrics = run.metrics["a"]
    assert metrics["Environment/Cumulative Reward"] > 0.95
    # Four steps share a reward of 1, and the strength is 8.
    assert metrics["Policy/Extrinsic Value Estimate"] == pytest.approx(8 / 4, abs=0.15)
    assert (run.trainers["a"].critic.body is None) == shared


def test_linear_schedules_are_read_where_a_rollout_began(train):
    schedules = {"hyperparameters.beta": 0.3, "hyperparameters.beta_final": 0.1}
    last = train(summary_freq=1, **schedules).metrics["a"]  # The second of two updates.
    values = [last[f"Policy/{tag}"] for tag in ("Learning Rate", "Beta", "Epsilon")]
    assert values == pytest.approx([0.005, 0.2, 0.15])


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("hyperparameters.batch_size", 32),
        ("hyperparameters.num_epoch", 1),
        ("hyperparameters.lambd", 0.5),
        ("hyperparameters.beta", 0.5),
        ("hyperparameters.epsilon", 0.001),
        ("hyperparameters.learning_rate_schedule", "constant"),
        ("hyperparameters.normalize_advantages", False),
        ("hyperparameters.max_grad_norm", 0.001),
        ("reward_signals.extrinsic.gamma", 0.5),
        ("network_settings.deterministic", True),
        ("time_horizon", 1),
    ],
)
def test_each_setting_changes_what_is_learned(train, key, value):
    assert not torch.equal(weights(train(**{key: value})), weights(train()))
