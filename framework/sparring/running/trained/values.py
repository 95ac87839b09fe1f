"""The return that a trained agent expects, from one observation."""

from collections.abc import Sequence

from torch import Tensor, nn

from sparring.nn import Policy
from sparring.running.trained.searching import Origin, StoredCritic, stored_critic
from sparring.search import ValuedPolicy


def value_network(policy: Policy, origin: Origin) -> nn.Module | None:
    """A module from `(obs, mask)` to the values `[rows]`, in the env's own rewards.

    None if the run has learned no values, or has memory.
    """
    if isinstance(policy, ValuedPolicy):
        return _MoversValue(policy)
    found = stored_critic(policy, origin)
    return None if found is None else _CriticsValue(found).requires_grad_(False)


class _MoversValue(nn.Module):
    def __init__(self, policy: ValuedPolicy) -> None:
        super().__init__()
        self.policy = policy

    def forward(self, obs: Sequence[Tensor], mask: Tensor | None) -> Tensor:
        _, values = self.policy.with_values(obs, mask)
        return values[:, 0]


class _CriticsValue(nn.Module):
    def __init__(self, found: StoredCritic) -> None:
        super().__init__()
        self.policy = found.policy  # The critic may use its body.
        self.critic = found.critic
        self.scale = found.scale

    def forward(self, obs: Sequence[Tensor], mask: Tensor | None) -> Tensor:
        return self.scale * self.critic(obs)["extrinsic"]
