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
from sparring.training.optimizer import Optimizer
from sparring.training.rewards.signals import RewardSignal
from sparring.training.trainer import TrainerContext


class RewardModel(RewardSignal):
    """A subclass hands its modules to `adopt`, and writes `earned` and `loss`. Both see nothing but transitions."""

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
        self._name = context.name
        self._network_settings = attrs.evolve(settings.network_settings, memory=None)

    def earned(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def loss(self, batch: Batch) -> tuple[Tensor, Mapping[str, Tensor]]:
        """What one gradient step descends, and its metrics."""
        raise NotImplementedError

    def make_body(self, extra_size: int = 0) -> Body:
        return Body(self.spec.observations, self._network_settings, extra_size)

    def adopt(self, **modules: nn.Module) -> None:
        self.network = nn.ModuleDict(modules).to(self.device)
        self.optimizer = Optimizer(self.network.parameters(), ranks=self._ranks)  # As in Cloning.

    def actions(self, batch: Batch) -> Tensor:
        """[rows, action_size]: the continuous part as the env got it, then each branch one-hot."""
        choices = [
            F.one_hot(batch.discrete[:, i], size)
            for i, size in enumerate(self.spec.actions.branches)
        ]
        return torch.cat([batch.continuous.clamp(-1, 1), *choices], dim=1)

    def rewards(self, batch: Batch) -> Tensor:
        rewards = torch.zeros(len(batch), device=self.device)
        counted = batch.is_transition
        if counted.any():
            rewards[torch.from_numpy(counted)] = self.earned(
                Batch(batch.rollout, batch.rows[counted], self.device)
            )
        return rewards

    def update(self, batch: Batch) -> Mapping[str, Tensor]:
        loss, metrics = self.loss(
            Batch(batch.rollout, batch.rows[batch.is_transition], self.device)
        )
        self.optimizer.step(loss, self.learning_rate)
        return {tag: value.detach() for tag, value in metrics.items()}

    def observe(self, rollout: Rollout) -> None:
        if self._network_settings.normalize:
            update_normalizers(self.network, [part[rollout.transitions] for part in rollout.obs])

    def load_state_dict(self, state: State) -> None:
        # First, since it names what does not fit.
        load_weights(
            self.network,
            state["network"],
            f"The {type(self).__name__} signal in {self._name}'s checkpoint",
        )
        super().load_state_dict(state)
