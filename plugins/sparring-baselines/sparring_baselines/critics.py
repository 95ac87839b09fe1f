"""The Q-networks that TD3, TQC and IQL share, which take the action as an input."""

from collections.abc import Mapping, Sequence

import attrs
import torch
from torch import Tensor, nn

from sparring import TrainerConfigError
from sparring.config import NetworkSettings
from sparring.envs import BehaviorSpec
from sparring.nn import Body, HeadShape
from sparring.training import Batch, TrainerContext


class QNetworks(nn.Module):
    """Several independent estimates of each reward signal's Q-value.

    Args:
        spec: What the behavior's agents see and do.
        settings: The behavior's `network_settings`.
        stream_names: The names of the reward signals.
        count: How many estimates there are, each with a body and a head of its own.
        outputs: How many numbers each gives for a signal.
        gain: What the first weights of the heads are multiplied by.
    """

    def __init__(
        self,
        spec: BehaviorSpec,
        settings: NetworkSettings,
        stream_names: Sequence[str],
        count: int = 2,
        outputs: int = 1,
        gain: float = 1.0,
    ) -> None:
        super().__init__()
        if settings.critic_layers is not None:
            settings = attrs.evolve(settings, hidden_layers=settings.critic_layers)
        action_size = spec.actions.continuous + spec.actions.choices
        self.bodies = nn.ModuleList()
        self.heads = nn.ModuleList()
        for _ in range(count):
            body = Body(spec.observations, settings, extra_size=action_size)
            shape = HeadShape(stream_names, body.output_size, outputs, body.goal_size, gain)
            self.bodies.append(body)
            self.heads.append(settings.value_head.build(shape))

    def forward(self, batch: Batch, actions: Tensor) -> list[dict[str, Tensor]]:
        """Ask every estimate.

        Args:
            batch: The rows whose observations are used.
            actions: `[rows, continuous + choices]`. The continuous actions, and then each discrete
                branch as a one-hot vector.

        Returns:
            For each estimate, by the name of each signal, `[rows]` or `[rows, outputs]`.
        """
        return [self.estimate(index, batch, actions) for index in range(len(self.heads))]

    def estimate(self, index: int, batch: Batch, actions: Tensor) -> dict[str, Tensor]:
        """Ask one estimate.

        Args:
            index: Which one, counted from 0.
            batch: The rows whose observations are used.
            actions: As for `forward`.

        Returns:
            By the name of each signal, `[rows]` or `[rows, outputs]`.
        """
        features = self.bodies[index](batch.obs, extra=actions)
        return self.heads[index](features.hidden, features.goal)


def smaller_of(one: Mapping[str, Tensor], other: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Take the lower of two estimates in each row, which keeps errors from being sought out."""
    return {name: torch.minimum(one[name], other[name]) for name in one}


def total(values: Mapping[str, Tensor]) -> Tensor:
    """Add up the values of all reward signals."""
    first, *others = values.values()
    return sum(others, start=first)


def value_metrics(values: Mapping[str, Tensor], scale: float | Tensor) -> dict[str, Tensor]:
    """Each signal's mean value in the rewards' own units, by TensorBoard tag."""
    return {
        f"Policy/{name.capitalize()} Value": scale * value.detach().mean()
        for name, value in values.items()
    }


def require_continuous_control(context: TrainerContext) -> None:
    """Raise `TrainerConfigError` if the behavior has discrete actions or memory."""
    where = f"behaviors.{context.behavior}"
    name = context.settings.trainer_type
    if context.spec is not None and context.spec.actions.branches:
        raise TrainerConfigError(
            f"{where}.trainer_type: {name} takes only continuous actions, and this behavior has "
            "discrete ones. Use sac, ppo or dqn."
        )
    if context.settings.network_settings.memory:
        raise TrainerConfigError(
            f"{where}.network_settings.memory: the critics of {name} have none. "
            "Remove it, or use sac."
        )
