import math

import numpy as np
import pytest

from sparring.algorithms.ppo import PPOTrainer
from sparring.envs import DECIDING, TERMINATED
from sparring.training import OnPolicyTrainer
from sparring.training.rewards.return_scale import ReturnScale


class Plugin(OnPolicyTrainer):
    """A trainer with nothing but what the base class gives it."""

    def update(self):
        return {}


@pytest.fixture
def paid(rollout):
    """One agent's rollout, whose transitions pay `rewards`. Its last row's 99 must not count."""

    def paid(rewards, tick=0, status=TERMINATED):
        obs = np.zeros((len(rewards) + 1, 2))
        return rollout(obs, reward=np.array([*rewards, 99]), tick=tick, status=status)

    return paid


def scale_after(*rollouts, gamma=0.5):
    scale = ReturnScale(gamma)
    for rollout in rollouts:
        scale.observe(rollout, rollout.reward)
    return scale


def root_mean_square(*values):
    return pytest.approx(math.sqrt(np.mean(np.square(values))))


def test_it_is_the_root_mean_square_of_the_discounted_rewards_so_far(paid):
    # The sums are 4, then 4 / 2 + 1, and then 3 / 2 - 2.
    assert scale_after(paid([4, 1, -2])).value == root_mean_square(4, 3, -0.5)


def test_a_sum_goes_on_where_a_rollout_was_cut(paid):
    first = paid([4], status=DECIDING)
    second = paid([1], tick=1, status=DECIDING)
    third = paid([-2], tick=2)
    assert scale_after(first, second, third).value == root_mean_square(4, 3, -0.5)


@pytest.mark.parametrize(("status", "next_tick"), [(TERMINATED, 1), (DECIDING, 7)])
def test_a_sum_starts_again_after_an_episode_that_ended_or_was_dropped(paid, status, next_tick):
    scale = scale_after(paid([4], status=status), paid([1], tick=next_tick))
    assert scale.value == root_mean_square(4, 1)


def test_a_rare_reward_is_scaled_to_at_most_five(paid):
    # The root mean square is 10 / sqrt(100), which would leave the reward at 10.
    assert scale_after(paid([0] * 99 + [-10])).value == 2


def test_it_is_one_until_something_is_paid(paid):
    assert scale_after().value == 1
    assert scale_after(paid([0, 0, 0])).value == 1
    assert scale_after(paid([0, 0, 0]), paid([8])).value == root_mean_square(0, 0, 0, 8)


def test_its_state_holds_the_running_sums(paid):
    restored = ReturnScale(0.5)
    restored.load_state_dict(scale_after(paid([4], status=DECIDING)).state_dict())
    rest = paid([1, -2], tick=1)
    restored.observe(rest, rest.reward)
    assert restored.value == root_mean_square(4, 3, -0.5)


@pytest.mark.parametrize(
    ("trainer_class", "scale"), [(Plugin, 1), (PPOTrainer, math.sqrt((16 + 9) / 2))]
)
def test_estimate_scales_rewards_only_for_a_trainer_that_asks(build, paid, trainer_class, scale):
    context = build(reward_signals={"extrinsic": {"gamma": 0.5}}).context
    values = {"extrinsic": np.ones(3, np.float32)}
    _, returns, metrics = trainer_class(context).estimate(paid([4, 1]), values, lambd=1)
    assert returns["extrinsic"][:2] * scale == pytest.approx([4 + 1 / 2, 1])
    assert metrics["Policy/Extrinsic Reward"] == 5
    assert metrics["Policy/Extrinsic Value Estimate"] == pytest.approx(scale)


def test_all_signals_share_one_scale(build, paid):
    trainer = build(reward_signals={"extrinsic": {}, "rnd": {"strength": 0.25}})
    values = dict.fromkeys(trainer.signals, np.zeros(2, np.float32))
    _, returns, metrics = trainer.estimate(paid([4]), values, lambd=1)
    bonus = metrics["Policy/Rnd Reward"]
    assert trainer.signals.return_scale == pytest.approx(4 + bonus)
    assert returns["extrinsic"][0] == pytest.approx(4 / (4 + bonus))
    assert returns["rnd"][0] == pytest.approx(bonus / (4 + bonus))
