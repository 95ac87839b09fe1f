"""The discount is 1/2 throughout, and each row's value is its observation."""

import numpy as np
import pytest

from sparring.envs import DECIDING, TERMINATED, TRUNCATED
from sparring.specs import ObservationSpec
from sparring.training import Batch, OffPolicyTrainer

VALUES = [0, 80, 160, 240, 320]
REWARDS = [1, 2, 4, 8]


class Plugin(OffPolicyTrainer):
    """A trainer with nothing but what the base class gives it."""

    def update(self):
        return {}


@pytest.fixture
def learner(build):
    def learner(capacity=100):
        sac = build(
            [ObservationSpec("value", (1,))],
            trainer_type="sac",
            hyperparameters={"batch_size": 4, "buffer_size": capacity},
            reward_signals={"extrinsic": {"gamma": 0.5}},
        )
        return Plugin(sac.context)

    return learner


@pytest.fixture
def episode(rollout):
    def episode(values=VALUES, rewards=REWARDS, **keys):
        return rollout(np.array(values)[:, None], reward=np.array([*rewards, 0]), **keys)

    return episode


def targets(trainer, rows, *n_step):
    batch = Batch(trainer.replay.rollout, np.array(rows), trainer.device)
    found = trainer.td_targets(batch, lambda rows: {"extrinsic": rows.obs[0][:, 0]}, *n_step)
    return found["extrinsic"].tolist()


def test_by_default_a_target_is_one_step_in_the_rewards_own_units(learner, episode):
    trainer = learner()
    trainer.replay.add(episode())
    trainer.signals.episode_rewards(episode())
    assert targets(trainer, [0, 1, 2, 3]) == [1 + 80 / 2, 2 + 160 / 2, 4 + 240 / 2, 8]


@pytest.mark.parametrize(("status", "last"), [(TERMINATED, 0), (TRUNCATED, 320), (DECIDING, 320)])
def test_a_sum_stops_at_an_end_a_time_limit_or_the_newest_row(learner, episode, status, last):
    trainer = learner()
    trainer.replay.add(episode(status=status))
    trainer.replay.add(episode(rewards=[1000] * 4, tick=50))
    assert targets(trainer, [0, 1, 2, 3], 3) == [
        1 + 2 / 2 + 4 / 4 + 240 / 8,
        2 + 4 / 2 + 8 / 4 + last / 8,
        4 + 8 / 2 + last / 4,
        8 + last / 2,
    ]


def test_a_signal_that_is_not_episodic_bootstraps_from_the_end(learner, episode):
    trainer = learner()
    trainer.signals["extrinsic"].episodic = False
    trainer.replay.add(episode())
    assert targets(trainer, [2], 3) == [4 + 8 / 2 + 320 / 4]


def test_a_sum_follows_its_episode_across_rollouts_and_around_the_ring(learner, episode):
    trainer = learner(capacity=8)
    trainer.replay.add(episode(rewards=[1000] * 4, tick=50))  # It takes the places 0 to 4.
    trainer.replay.add(episode(VALUES[:3], REWARDS[:2], status=DECIDING))  # 5, 6 and 7.
    trainer.replay.add(episode(VALUES[2:], REWARDS[2:], tick=2))  # 7 again, 0 and 1.
    assert targets(trainer, [5, 6], 3) == [1 + 2 / 2 + 4 / 4 + 240 / 8, 2 + 4 / 2 + 8 / 4]


def test_with_memory_a_sum_stops_at_the_end_of_its_sequence(learner, episode):
    trainer = learner()
    trainer.replay.add(episode())
    sequences = [[0, 1, 2], [3, -1, -1]]
    assert targets(trainer, sequences, 2)[:4] == [
        1 + 2 / 2 + 160 / 4,
        2 + 4 / 2 + 240 / 4,
        4 + 240 / 2,
        8,
    ]


def test_normalized_rewards_are_scaled_and_the_values_are_not(learner, episode):
    trainer = learner()
    trainer.signals.normalize_returns()
    trainer.signals.episode_rewards(episode([0, 0], [4]))  # The scale is now 4.
    trainer.replay.add(episode())
    assert targets(trainer, [0], 2) == [(1 + 2 / 2) / 4 + 160 / 4]
