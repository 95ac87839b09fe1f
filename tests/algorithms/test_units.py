"""What is learned does not depend on units. Powers of two scale a float without rounding it."""

import numpy as np
import pytest
import torch

from sparring import TrainerFactory
from sparring.algorithms.ppo import PPOTrainer
from sparring.nn import update_normalizers

ON = {"normalize_returns": True}
NORMALIZING = {"ppo": {}, "poca": {}, "a2c": {}, "dqn": {}, "sac": ON, "mmd": ON}
FACTORS = [2.0**-13, 2.0**13]
RESUME = {"resume": True}


@pytest.mark.parametrize("trainer_type", NORMALIZING)
def test_scaled_rewards_give_the_same_weights_and_scaled_statistics(briefly, weights, trainer_type):
    hyper = NORMALIZING[trainer_type]
    plain = briefly(trainer_type, hyper)
    value = "Value" if trainer_type in ("sac", "dqn") else "Value Estimate"
    tags = ["Environment/Cumulative Reward", "Policy/Extrinsic Reward", f"Policy/Extrinsic {value}"]
    if trainer_type == "poca":
        tags.append("Policy/Extrinsic Baseline Estimate")

    for factor in FACTORS:
        scaled = briefly(trainer_type, hyper, args={"prize": factor}, run_id=str(factor))
        assert weights(scaled) == weights(plain)
        for tag in tags:
            assert scaled.metrics["a"][tag] / factor == pytest.approx(plain.metrics["a"][tag])


@pytest.mark.parametrize("trainer_type", ["ppo", "sac"])
def test_only_the_proportion_of_two_signals_matters(briefly, weights, trainer_type):
    def learned(extrinsic, bonus):
        signals = {
            "extrinsic": {"strength": extrinsic},
            "rnd": {"strength": bonus, "network_settings": {"hidden_units": 8}},
        }
        run_id = f"{extrinsic}-{bonus}"
        return weights(briefly(trainer_type, ON, run_id=run_id, reward_signals=signals))

    plain = learned(1, 0.25)
    assert learned(1024, 256) == plain
    assert learned(1024, 0.25) != plain


@pytest.mark.parametrize(
    ("trainer_type", "hyper"),
    [
        ("sac", {}),
        ("mmd", {}),
        ("ppo", {"normalize_advantages": False}),
        ("ppo", {"normalize_returns": False}),
    ],
)
def test_keys_in_the_rewards_units_stay_in_them(briefly, trainer_type, hyper):
    run = briefly(trainer_type, hyper, args={"prize": 100}, max_steps=36)
    assert run.trainers["a"].signals.return_scale == 1


def test_tiny_observations_are_normalized_to_unit_deviation(build):
    policy = build(network_settings={"normalize": True}).policy
    obs = [torch.tensor([[-1e-4, 3.0], [1e-4, 3.0]])]
    update_normalizers(policy, obs)
    assert policy.body.inputs[0](obs).numpy() == pytest.approx(np.array([[-1, 0], [1, 0]]))


@pytest.mark.parametrize(
    ("hyper", "counts"), [({}, [36, 36]), ({"normalize_returns": False}, [0, 36])]
)
def test_the_first_update_already_sees_normalized_observations(briefly, monkeypatch, hyper, counts):
    update = PPOTrainer.update
    seen = []
    divergences = []

    def watched_update(trainer):
        seen.append(int(trainer.critic.body.inputs[0].normalizer.count))
        metrics = update(trainer)
        divergences.append(metrics["Policy/Approx KL"])
        return metrics

    monkeypatch.setattr(PPOTrainer, "update", watched_update)
    run = briefly("ppo", {**hyper, "learning_rate": 0}, max_steps=72)
    assert seen == counts
    assert run.trainers["a"].policy.body.inputs[0].normalizer.count == 72  # Each step once.
    assert divergences[0] == pytest.approx(0, abs=1e-12)  # All ratios start at 1.


@pytest.mark.parametrize("trainer_type", ["ppo", "poca", "a2c", "dqn", "sac", "mmd"])
def test_a_checkpoint_from_before_the_keys_goes_on_without_them(
    briefly, weights, monkeypatch, trainer_type
):
    whole_checkpoint = TrainerFactory.checkpoint

    def earlier_checkpoint(factory, trainer):
        checkpoint = whole_checkpoint(factory, trainer)
        del checkpoint.settings["hyperparameters"]["normalize_returns"]
        del checkpoint.settings["network_settings"]["normalize_epsilon"]
        return checkpoint

    def earlier_run(run_id, max_steps):
        network = {"hidden_units": 8, "normalize": True, "normalize_epsilon": 1e-8}
        hyper = {"normalize_returns": False}
        return briefly(
            trainer_type, hyper, run_id=run_id, network_settings=network, max_steps=max_steps
        )

    unbroken = earlier_run("unbroken", max_steps=144)
    with monkeypatch.context() as patch:
        patch.setattr(TrainerFactory, "checkpoint", earlier_checkpoint)
        earlier_run("run", max_steps=36)

    briefly(trainer_type, options=RESUME, max_steps=72)
    resumed = briefly(trainer_type, options=RESUME)
    assert weights(resumed) == weights(unbroken)
    assert resumed.trainers["a"].settings.network_settings.normalize_epsilon == 1e-8
