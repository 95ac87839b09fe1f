"""Magnetic mirror descent (Sokota et al., 2023), in the form of PPO with one more term (Rudolph et al., 2025).

In a game of hidden information, plain policy gradients circle around the equilibrium. The pull toward a magnet turns
the circle into a spiral, and since the magnet slowly follows the policy, the pull's own bias fades.
"""

import torch
from torch import Tensor

from sparring.algorithms.plugin import MMDSettings
from sparring.algorithms.ppo import PPOTrainer
from sparring.experience import Rollout
from sparring.nn import ActionDistribution, update_normalizers
from sparring.training import Batch, Metrics, TrainerContext, move_toward


class MMDTrainer(PPOTrainer):
    hyper: MMDSettings
    checkpointed = (*PPOTrainer.checkpointed, "magnet")

    def __init__(self, context: TrainerContext) -> None:
        super().__init__(context)
        self.magnet = self.policy.frozen()
        self.optimizer.momentum = (
            0.0  # Momentum answers an opponent who has moved on, which widens the circle.
        )

    def weights_loaded(self) -> None:
        self.magnet.load_state_dict(self.policy.state_dict())

    def regularized(
        self, loss: Tensor, actions: ActionDistribution, batch: Batch, beta: float
    ) -> Tensor:
        with torch.no_grad():
            attracting, _ = self.magnet(batch.obs, batch.mask, batch.memory)
        loss = loss + self.hyper.kl_weight * actions.kl(attracting)
        if not (actions.branches and self.hyper.barrier_ratio):
            return loss
        # Entropy stops pushing on a choice as its probability vanishes, and the lines of play behind it then go
        # untrained. A log barrier keeps pushing.
        log_probs = torch.cat(actions.branches, dim=-1)
        allowed = log_probs if batch.mask is None else log_probs * batch.mask
        return loss - self.hyper.barrier_ratio * beta * allowed.sum(-1)

    def finish_update(self, rollout: Rollout) -> Metrics:
        move_toward(self.magnet.parameters(), self.policy.parameters(), self.hyper.magnet_rate)
        update_normalizers(self.magnet, [part[rollout.transitions] for part in rollout.obs])
        return super().finish_update(rollout)
