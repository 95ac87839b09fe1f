"""The network that values."""

from collections.abc import Sequence

from torch import Tensor, nn

from sparring.config import NetworkSettings
from sparring.nn.body import Body, Features
from sparring.nn.heads import HeadShape
from sparring.nn.policy import Policy


class Critic(nn.Module):
    """One value per reward stream, from a body of its own or, if `shared`, from the policy's features.

    No critic runs while acting, so its own LSTM starts each sequence from the memory that the policy had there.
    """

    def __init__(
        self,
        policy: Policy,
        settings: NetworkSettings,
        stream_names: Sequence[str],
        shared: bool = False,
    ) -> None:
        super().__init__()
        self.body = None if shared else Body(policy.spec.observations, settings)
        body = policy.body if self.body is None else self.body
        self.head = settings.value_head.build(
            HeadShape(stream_names, body.output_size, goal_size=body.goal_size)
        )
        self._policy_body = [
            policy.body
        ]  # In a list, so that its weights are not counted and saved twice.

    def forward(
        self,
        obs: Sequence[Tensor],
        memory: Tensor | None = None,
        policy_features: Features | None = None,
    ) -> dict[str, Tensor]:
        """Values [rows]. A shared critic saves a pass when it is given the features that the policy has just made."""
        if self.body is not None:
            features = self.body(obs, memory)
        else:
            features = policy_features or self._policy_body[0](obs, memory)
        return self.head(features.hidden, features.goal)
