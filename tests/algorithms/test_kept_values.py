"""On images, a shared critic's values come from acting, and are those that a pass would give."""

import numpy as np
import pytest

import sparring
from sparring.algorithms import kept_values
from sparring.algorithms.ppo import PPOTrainer
from sparring.training import for_all_rows


class Comparing(PPOTrainer):
    gaps = ()

    def _rollout_values(self, rollout):
        values = super()._rollout_values(rollout)
        computed = for_all_rows(self._values, rollout, self.settings.network_settings, self.device)
        self.gaps += (np.abs(values["extrinsic"] - computed["extrinsic"]).max(),)
        return values


def train(folder, shared_critic):
    hyperparameters = {"batch_size": 16, "buffer_size": 30, "learning_rate": 0.01}
    behavior = {
        "trainer_type": Comparing,
        "hyperparameters": hyperparameters | {"shared_critic": shared_critic},
        "network_settings": {"hidden_units": 8},
        "max_steps": 90,
    }
    environment = {"type": "gymnasium", "id": "sparring.testing:Vision", "copies": 3}
    environment["args"] = {"size": 48}
    config = {"environment": environment, "behaviors": {"toy": behavior}, "stats_writers": []}
    return sparring.train(config, results_dir=folder, seed=1).trainers["toy"]


def test_kept_values_are_the_critics_own_in_every_rollout(tmp_path):
    trainer = train(tmp_path, shared_critic=True)
    assert kept_values.COLUMN in trainer.rollout.columns
    assert len(trainer.gaps) == 3
    assert max(trainer.gaps) < 1e-4


def test_a_critic_with_a_body_of_its_own_keeps_none(tmp_path):
    trainer = train(tmp_path, shared_critic=False)
    assert not trainer.rollout.columns
    with pytest.raises(ValueError, match="shares the policy's body"):
        trainer.critic.acting_with(trainer.policy, "values")
