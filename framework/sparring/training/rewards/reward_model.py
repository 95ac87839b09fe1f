"""What the reward signals that train a network have in common."""

from collections.abc import Mapping

import attrs
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sparring.builtin.signals import RewardModelSettings
from sparring.errors import TrainerConfigError
from sparring.experience import Rollout
from sparring.nn import Body, update_normalizers
from sparring.specs import State
from sparring.storage import load_weights
from sparring.training.batch import Batch
from sparring.training.context import TrainerContext
from sparring.training.optimizer import Optimizer
from sparring.training.rewards.signals import RewardSignal


class RewardModel(RewardSignal):
    """A reward signal with a network and an optimizer of its own.

    A subclass hands its modules to `set_network`, and writes `transition_rewards` and `loss`. The
    batches that those two get hold only transitions, without padding or last rows.
    """

    checkpointed: tuple[str, ...] = ("network", "optimizer")

    def __init__(self, settings: RewardModelSettings, context: TrainerContext) -> None:
        super().__init__(settings, context)
        if context.spec is None:
            raise TrainerConfigError(f"{context.name}: reward signals need an environment.")
        self.spec = context.spec
        self.device = context.device
        self.learning_rate = settings.learning_rate
        self.action_size = self.spec.actions.continuous + self.spec.actions.choices
        self._ranks = context.ranks
        self._trainer_name = context.name
        self._network_settings = attrs.evolve(settings.network_settings, memory=None)

    def transition_rewards(self, batch: Batch) -> Tensor:
        """What each transition earned, as `[rows]`."""
        raise NotImplementedError

    def loss(self, batch: Batch) -> tuple[Tensor, Mapping[str, Tensor]]:
        """The scalar that one gradient step lowers, and that step's metrics."""
        raise NotImplementedError

    def make_body(self, extra_size: int = 0) -> Body:
        """Build a network for the observations and `extra_size` further inputs, without memory."""
        return Body(self.spec.observations, self._network_settings, extra_size)

    def set_network(self, **modules: nn.Module) -> None:
        """Make these the modules that are trained, and saved under these names."""
        self.network = nn.ModuleDict(modules).to(self.device)
        # Every rank takes the whole batch. Averaging their gradients still keeps them identical
        # where GPUs round differently.
        self.optimizer = Optimizer(self.network.parameters(), ranks=self._ranks)

    def encoded_actions(self, batch: Batch) -> Tensor:
        """`[rows, action_size]`: the continuous part as the env got it, and each branch one-hot."""
        branches = enumerate(self.spec.actions.branches)
        choices = [F.one_hot(batch.discrete[:, index], size) for index, size in branches]
        return torch.cat([batch.continuous.clamp(-1, 1), *choices], dim=1)

    def rewards(self, batch: Batch) -> Tensor:
        """What each row earned, as `[rows]`, with 0 for those that are not transitions."""
        rewards = torch.zeros(len(batch), device=self.device)
        if batch.is_transition.any():
            earned = self.transition_rewards(self._transitions_of(batch))
            rewards[torch.from_numpy(batch.is_transition)] = earned
        return rewards

    def update(self, batch: Batch) -> Mapping[str, Tensor]:
        """Take one gradient step on `loss`, and return its metrics."""
        loss, metrics = self.loss(self._transitions_of(batch))
        self.optimizer.step(loss, self.learning_rate)
        return {tag: value.detach() for tag, value in metrics.items()}

    def observe(self, rollout: Rollout) -> None:
        """Show the rollout's observations to the network's normalisers, if it has any."""
        if self._network_settings.normalize:
            obs = [part[rollout.transitions] for part in rollout.obs]
            update_normalizers(self.network, obs)

    def load_state_dict(self, state: State) -> None:
        """Go on from a saved state, or raise `CheckpointError` if its network is another."""
        # This comes first because its error names the weights that do not fit.
        source = f"The {type(self).__name__} signal in {self._trainer_name}'s checkpoint"
        load_weights(self.network, state["network"], source)
        super().load_state_dict(state)

    def _transitions_of(self, batch: Batch) -> Batch:
        return Batch(batch.rollout, batch.rows[batch.is_transition], self.device)
