"""The keys that tune an update or its exploration, and the statistics that describe an update."""

import math

import attrs
import numpy as np
import pytest
import torch

import sparring
from sparring.algorithms.clipped import clipped_value_loss, policy_change
from sparring.specs import ActionSpec
from sparring.training import Batch, Collector

MEMORY = {"hidden_units": 8, "memory": {"memory_size": 4, "sequence_length": 3}}
SELF_PLAY = {"save_steps": 24, "swap_steps": 24, "measure_games": 0}
NOISE = {"noise_correlation": 0.9}
OFF_POLICY = {"n_step": 3, "normalize_returns": True}
CLIPPED = ["ppo", "poca"]


def gradient_steps(run):
    return int(run.trainers["a"].optimizer.state_dict()["steps"][0])


@pytest.fixture
def played(briefly):
    """A trainer, and a rollout that its present policy has played."""
    network = {"hidden_units": 8}
    trainer = briefly("ppo", toy="Branches", max_steps=36, network_settings=network).trainers["a"]
    env = trainer.context.make_env(4)
    plan = attrs.evolve(trainer.plan(), rows={"a": 32})
    harvest = Collector(env, seed=0).collect(plan)
    env.close()
    return trainer, harvest.rollouts["a"]


@pytest.mark.parametrize(
    ("trainer_type", "hyper", "keys"),
    [
        ("ppo", NOISE, {"toy": "Hybrid"}),
        ("ppo", NOISE, {"toy": "Hybrid", "network_settings": MEMORY}),
        ("ppo", NOISE, {"toy": "Duel", "self_play": SELF_PLAY}),
        ("poca", NOISE, {"toy": "Teams", "network_settings": MEMORY}),
        ("sac", OFF_POLICY | NOISE, {"toy": "Hybrid"}),
        ("sac", OFF_POLICY | NOISE, {"toy": "Hybrid", "network_settings": MEMORY}),
        ("sac", OFF_POLICY | NOISE, {"toy": "Duel", "self_play": SELF_PLAY}),
        ("dqn", OFF_POLICY, {}),
        ("dqn", OFF_POLICY, {"network_settings": MEMORY}),
    ],
)
def test_a_resumed_run_ends_as_an_unbroken_one(briefly, weights, trainer_type, hyper, keys):
    unbroken = briefly(trainer_type, hyper, run_id="unbroken", **keys)
    briefly(trainer_type, hyper, max_steps=36, **keys)
    resumed = briefly(trainer_type, hyper, options={"resume": True}, **keys)
    assert weights(resumed) == weights(unbroken)


@pytest.mark.parametrize("trainer_type", ["ppo", "poca", "sac"])
def test_noise_persists_within_an_episode_and_is_not_recorded_as_memory(briefly, trainer_type):
    hyper = {"noise_correlation": 0.99}
    trainer = briefly(trainer_type, hyper, toy="Continuous", max_steps=12).trainers["a"]
    torch.nn.init.zeros_(trainer.policy.head.layer.weight)  # So that only the noise varies.
    env = trainer.context.make_env(100)
    plan = attrs.evolve(trainer.plan(), rows={"a": 400})
    rollout = Collector(env, seed=0).collect(plan).rollouts["a"]
    env.close()

    rows = rollout.transitions
    rows = rows[rollout.next[rollout.next[rows]] >= 0]
    assert rollout.memory.shape[1] == 0
    pairs = rollout.continuous[[rows, rollout.next[rows]], 0]
    assert np.corrcoef(pairs)[0, 1] > 0.9


@pytest.mark.parametrize("trainer_type", ["sac", "dqn"])
def test_n_step_reaches_the_targets(briefly, weights, trainer_type):
    one_step = briefly(trainer_type, run_id="one", max_steps=36)
    three_steps = briefly(trainer_type, {"n_step": 3}, max_steps=36)
    assert weights(three_steps) != weights(one_step)


@pytest.mark.parametrize("trainer_type", CLIPPED)
@pytest.mark.parametrize(("target_kl", "epochs"), [(1e-12, 1), (100, 3)])
def test_target_kl_skips_the_later_epochs(briefly, trainer_type, target_kl, epochs):
    run = briefly(trainer_type, {"target_kl": target_kl}, max_steps=36)
    assert gradient_steps(run) == 2 * epochs  # A buffer of 36 makes two batches.


def test_a_value_gains_nothing_by_moving_further_than_value_clip(played):
    trainer, rollout = played
    batch = Batch(rollout, rollout.transitions[:3], trainer.device)
    old_values = {"a": np.ones(len(rollout), np.float32)}
    values = torch.tensor([1.25, 3.0, -1.0], requires_grad=True)  # Near, far toward, far away.
    targets = {"a": torch.full((3,), 4.0)}
    errors = clipped_value_loss({"a": values}, targets, old_values, batch, clip=0.5)
    errors.sum().backward()
    assert errors.tolist() == [2.75**2, (4 - 1.5) ** 2, 5**2]
    assert values.grad.tolist() == [-2 * 2.75, 0, -2 * 5]


@pytest.mark.parametrize("trainer_type", CLIPPED)
def test_value_clip_reaches_the_update(briefly, weights, trainer_type):
    def learned(clip):
        return weights(briefly(trainer_type, {"value_clip": clip}, run_id=str(clip), max_steps=36))

    assert learned(1e-6) != learned(None)


@pytest.mark.parametrize("trainer_type", CLIPPED)
def test_with_a_value_coef_of_zero_the_critic_stays_as_it_is(briefly, trainer_type):
    def critic(max_steps):
        run = briefly(trainer_type, {"value_coef": 0}, run_id=str(max_steps), max_steps=max_steps)
        return [weight.tolist() for weight in run.trainers["a"].critic.parameters()]

    assert critic(36) == critic(72)


@pytest.mark.parametrize("trainer_type", [*CLIPPED, "mmd"])
@pytest.mark.parametrize(("init_std", "deviation"), [(None, 1 / 3), (0.8, 0.8)])
def test_init_std_is_the_first_deviation(build, trainer_type, init_std, deviation):
    hyper = {"init_std": init_std}
    actions = ActionSpec(continuous=2)
    trainer = build(actions=actions, trainer_type=trainer_type, hyperparameters=hyper)
    distribution, _ = trainer.policy([torch.zeros(1, 2)])
    assert distribution.log_std.exp().tolist() == pytest.approx([deviation] * 2)


@pytest.mark.parametrize(("target", "expected"), [(None, -2), (0, 0), (-0.5, -0.5)])
def test_target_entropy_holds_for_the_continuous_actions_alone(build, target, expected):
    hyper = {"target_entropy": target}
    actions = ActionSpec(continuous=2, branches=[3])
    trainer = build(actions=actions, trainer_type="sac", hyperparameters=hyper)
    assert trainer.temperatures.targets.tolist() == pytest.approx([0.2 * math.log(3), expected])


@pytest.mark.parametrize(
    ("trainer_type", "hyper", "toy", "message"),
    [
        ("ppo", {"init_std": 1}, "Discrete", "init_std: it is for continuous actions"),
        ("poca", {"init_std": 1}, "Discrete", "init_std: it is for continuous actions"),
        ("ppo", {"target_kl": 0.1, "num_epoch": 1}, "Discrete", "a num_epoch of at least 2"),
        ("ppo", {"value_clip": 0}, "Discrete", "value_clip"),
        ("ppo", {"noise_correlation": 1}, "Discrete", "noise_correlation"),
        ("ppo", {"n_step": 3}, "Discrete", "n_step"),
        ("sac", {"n_step": 0}, "Discrete", "n_step"),
        ("sac", {"init_std": 1}, "Continuous", "init_std"),
        ("sac", {"target_entropy": -1}, "Discrete", "target_entropy: it is for continuous"),
        ("sac", {"target_entropy": 1.4}, "Continuous", "out of reach.* only 1.386"),
    ],
)
def test_a_key_that_cannot_apply_is_refused(briefly, trainer_type, hyper, toy, message):
    with pytest.raises(sparring.TrainerConfigError, match=message):
        briefly(trainer_type, hyper, toy)


def test_approximate_kl_and_clip_fraction_follow_from_the_ratios(played):
    trainer, rollout = played
    doubled = rollout.transitions[::4]  # A quarter of the actions become twice as likely.
    rollout.log_prob[doubled] -= math.log(2)
    change = policy_change(trainer, rollout, epsilon=0.2)
    assert change["Policy/Clip Fraction"] == 1 / 4
    assert change["Policy/Approx KL"] == pytest.approx((2 - 1 - math.log(2)) / 4, abs=1e-5)


def test_approximate_kl_stays_finite_after_a_jump(played):
    trainer, rollout = played
    rollout.log_prob[:] = -1e4
    assert math.isfinite(policy_change(trainer, rollout, epsilon=0.2)["Policy/Approx KL"])


@pytest.mark.parametrize(
    ("trainer_type", "count"), [("ppo", 4), ("poca", 4), ("a2c", 2), ("sac", 1), ("dqn", 1)]
)
def test_each_algorithm_logs_the_statistics_that_it_has(briefly, trainer_type, count):
    tags = [
        "Losses/Gradient Norm",
        "Policy/Explained Variance",
        "Policy/Approx KL",
        "Policy/Clip Fraction",
    ]
    metrics = briefly(trainer_type, max_steps=36).metrics["a"]
    assert [tag for tag in tags if tag in metrics] == tags[:count]
