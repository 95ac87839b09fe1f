"""Magnetic mirror descent, MMD (Sokota et al., 2023), as a variant of PPO (Rudolph et al., 2025).

In a game of hidden information, plain policy gradients circle around the equilibrium. A pull
toward a second policy, the *magnet*, turns the circle into a spiral. The magnet slowly follows the
policy, so the bias that the pull brings fades.
"""

import torch
from torch import Tensor

from sparring.algorithms.plugin import MMDSettings
from sparring.algorithms.ppo import PPOTrainer
from sparring.experience import Rollout
from sparring.nn import ActionDistribution, update_normalizers
from sparring.training import Batch, Metrics, TrainerContext, move_toward


class MMDTrainer(PPOTrainer):
    """PPO with a penalty on the policy's KL divergence from the magnet.

    Args:
        context: As for `PPOTrainer`.

    Attributes:
        magnet: A frozen copy of the policy, which moves toward it after each update.
    """

    hyper: MMDSettings
    checkpointed = (*PPOTrainer.checkpointed, "magnet")

    def __init__(self, context: TrainerContext) -> None:
        super().__init__(context)
        self.magnet = self.policy.frozen()
        # Momentum keeps responding to an opponent who has since changed, which widens the circle.
        self.optimizer.momentum = 0.0

    def weights_loaded(self) -> None:
        """Make the magnet equal to the policy."""
        self.magnet.load_state_dict(self.policy.state_dict())

    def regularized(
        self, loss: Tensor, actions: ActionDistribution, batch: Batch, beta: float
    ) -> Tensor:
        """Add the pull toward the magnet, and the log barrier if it is on.

        Args:
            loss: `[rows]`. The clipped policy loss.
            actions: The policy's distribution for these rows.
            batch: The rows.
            beta: The present weight of the entropy bonus.

        Returns:
            The policy loss to use, as `[rows]`.
        """
        with torch.no_grad():
            magnet_actions, _ = self.magnet(batch.obs, batch.mask, batch.memory)
        loss = loss + self.hyper.kl_weight * actions.kl(magnet_actions)
        if not (actions.branches and self.hyper.barrier_ratio):
            return loss

        # The entropy bonus stops pushing on a choice as its probability vanishes, and the lines of
        # play behind that choice then go untrained. A log barrier keeps pushing.
        log_probs = torch.cat(actions.branches, dim=-1)
        if batch.mask is not None:
            log_probs = log_probs * batch.mask
        barrier_weight = self.hyper.barrier_ratio * beta
        return loss - barrier_weight * log_probs.sum(-1)

    def finish_update(self, rollout: Rollout) -> Metrics:
        """Move the magnet toward the policy, and then finish as PPO does.

        Args:
            rollout: The experience that was just learned from.

        Returns:
            The metrics of behavioral cloning, or none if it is off.
        """
        move_toward(self.magnet.parameters(), self.policy.parameters(), self.hyper.magnet_rate)
        obs = [part[rollout.transitions] for part in rollout.obs]
        update_normalizers(self.magnet, obs)
        return super().finish_update(rollout)
