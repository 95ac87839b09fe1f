"""The network that estimates values."""

from collections.abc import Sequence

import attrs
import numpy as np
import torch
from torch import Tensor, nn

from sparring.config import NetworkSettings
from sparring.nn.body import Body, Features
from sparring.nn.heads import HeadShape
from sparring.nn.policy import Policy, act_with_columns
from sparring.specs import Actions, Actor, Observations


class Critic(nn.Module):
    """Estimates one value for each reward stream.

    No critic's own body runs while agents act, so none has a memory on record. A critic with an
    LSTM of its own therefore starts each sequence from the memory that the policy had there.

    Args:
        policy: The policy whose observations the critic sees.
        settings: The behavior's `network_settings`. Its `value_head` chooses the head, and its
            `critic_layers`, if set, are the dense layers of the critic's own body.
        stream_names: The names of the reward streams, such as `"extrinsic"`.
        shared: Whether to use the policy's body, instead of one of its own. The critic's
            parameters are then those of its head alone.
        gain: What the head's first weights are multiplied by. With normalised returns, a new
            critic's random values would be as large as the true ones, and 0.01 learns better.

    Attributes:
        body: The critic's own body, or None if it is shared.
        head: The module that turns features into values.

    Raises:
        TrainerConfigError: An encoder or the head does not suit the observations.
    """

    def __init__(
        self,
        policy: Policy,
        settings: NetworkSettings,
        stream_names: Sequence[str],
        shared: bool = False,
        gain: float = 1.0,
    ) -> None:
        super().__init__()
        if settings.critic_layers is not None:
            settings = attrs.evolve(settings, hidden_layers=settings.critic_layers)
        self.body = None if shared else Body(policy.spec.observations, settings)
        body = policy.body if self.body is None else self.body
        shape = HeadShape(stream_names, body.output_size, goal_size=body.goal_size, gain=gain)
        self.head = settings.value_head.build(shape)
        # The list hides the body from torch, so that its weights are not counted and saved twice.
        self._policy_body = [policy.body]

    def forward(
        self,
        obs: Sequence[Tensor],
        memory: Tensor | None = None,
        policy_features: Features | None = None,
    ) -> dict[str, Tensor]:
        """Estimate the values of some rows.

        Args:
            obs: One tensor `[rows, *shape]` for each observation. With memory, the rows are
                sequences of equal length, one after another.
            memory: `[sequences, memory_size]`. The policy's state before each sequence.
            policy_features: What the policy has just made of the same rows. This saves a shared
                critic a pass through the body. Other critics ignore it.

        Returns:
            The values `[rows]`, by stream name.

        Raises:
            ValueError: The body has to run, has memory, and `memory` is None.
        """
        if self.body is not None:
            features = self.body(obs, memory)
        elif policy_features is not None:
            features = policy_features
        else:
            features = self._policy_body[0](obs, memory)
        return self.head(features.hidden, features.goal)

    def acting_with(self, policy: Policy, column: str) -> Actor:
        """Have a shared critic note its values while the policy acts, at the cost of its head.

        Args:
            policy: The policy whose body this critic shares.
            column: The name under which `Rollout.columns` is to hold the values `[rows, streams]`.

        Returns:
            An actor that chooses as the policy does.

        Raises:
            ValueError: The critic does not share that policy's body.
        """
        if self.body is not None or self._policy_body[0] is not policy.body:
            raise ValueError("Only a critic that shares the policy's body can act with it.")
        return ValuingActor(policy, self.head, column)


class ValuingActor:
    """Chooses as `policy` does, and adds a column of a value head's outputs."""

    def __init__(self, policy: Policy, head: nn.Module, column: str) -> None:
        self.policy = policy
        self.memory_size = policy.memory_size
        self._head = head
        self._column = column

    def act(
        self,
        obs: Observations,
        mask: np.ndarray | None,
        memory: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[Actions, np.ndarray, np.ndarray]:
        return act_with_columns(self.policy, obs, mask, memory, rng, {self._column: self._values})

    def _values(self, features: Features) -> Tensor:
        values = self._head(features.hidden, features.goal)
        return torch.stack(list(values.values()), dim=1)
