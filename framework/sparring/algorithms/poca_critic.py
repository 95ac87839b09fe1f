"""The critic of MA-POCA, which attends over however many members a group has."""

import math
from collections.abc import Sequence

import attrs
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sparring.algorithms.critic_widths import critic_widths
from sparring.config import NetworkSettings
from sparring.nn import MLP, Body, HeadShape, Policy, linear_layer
from sparring.training import Batch

ATTENTION_HEADS = 4


class GroupCritic(nn.Module):
    """Makes two estimates of an agent's return, for each reward signal.

    The *value* sees what every member of the agent's group observes. The counterfactual *baseline*
    also sees what the agent's mates do, and so leaves only the agent's own action open. A member's
    history enters as the memory that its policy had.

    Each member becomes a *token*, which is a key and a value for attention, and the agent attends
    over its group's tokens. The two estimates differ only in which tokens they are given.

    Args:
        policy: The policy, whose spec and memory size give the sizes of the inputs.
        settings: The behavior's `network_settings`.
        stream_names: The names of the reward signals.
        gain: What the first weights of a head are multiplied by.

    Attributes:
        body: Encodes one member's observations and memory.
        query: Makes the attention query from the agent's own encoding.
        seeing: Makes a member's token from its encoding alone.
        acting: Makes a member's token from its encoding and its action.
        readout: Combines the agent's encoding, what it attended to, and the size of its group.
        head: Gives one estimate for each reward signal.
    """

    def __init__(
        self,
        policy: Policy,
        settings: NetworkSettings,
        stream_names: Sequence[str],
        gain: float = 1.0,
    ) -> None:
        super().__init__()
        self.actions = policy.spec.actions
        action_size = self.actions.continuous + self.actions.choices
        widths = critic_widths(settings)
        last_width = widths[-1] if widths else settings.hidden_units
        width = ATTENTION_HEADS * math.ceil(last_width / ATTENTION_HEADS)
        token_size = 2 * width

        def dense_layer(input_size: int) -> MLP:
            return MLP(
                input_size,
                1,
                width,
                settings.activation,
                settings.initialization,
                settings.layer_norm,
            )

        body_settings = attrs.evolve(settings, hidden_layers=widths, memory=None)
        self.body = Body(policy.spec.observations, body_settings, policy.memory_size)
        encoding_size = self.body.output_size
        # The gain is small, so that attention starts out even.
        self.query = linear_layer(encoding_size, width, gain=0.25)
        self.seeing = linear_layer(encoding_size, token_size)
        self.acting = nn.Sequential(
            dense_layer(encoding_size + action_size), linear_layer(width, token_size)
        )
        self.readout = dense_layer(encoding_size + width + 1)
        head_shape = HeadShape(stream_names, width, goal_size=self.body.goal_size, gain=gain)
        self.head = settings.value_head.build(head_shape)

    def forward(
        self, batch: Batch, members: np.ndarray
    ) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """Estimate the values and the baselines of some rows.

        Args:
            batch: The rows.
            members: `Groups.members`, for the whole rollout.

        Returns:
            The values and the baselines, each as `[rows]` by the name of each reward signal.
        """
        # Each member is encoded once, however many rows of the batch have it as a mate.
        member_rows = members[batch.rows]  # [rows, members], with the agent itself first.
        distinct_rows, places = np.unique(member_rows, return_inverse=True)
        distinct = Batch(batch.rollout, distinct_rows, batch.device)
        features = self.body(distinct.obs, extra=distinct.memory)
        with_actions = torch.cat([features.hidden, *self._encoded_actions(distinct)], dim=-1)
        acting_tokens = self.acting(with_actions)
        seeing_tokens = self.seeing(features.hidden)
        tokens = torch.cat([seeing_tokens, acting_tokens])

        # These are indices `[rows, members]` into `tokens`. The value takes everyone's seeing
        # token. The baseline takes the agent's seeing token, and its mates' acting tokens.
        for_value = torch.from_numpy(places.reshape(member_rows.shape)).to(batch.device)
        own = for_value[:, 0]
        absent = torch.from_numpy(member_rows < 0).to(batch.device)
        for_baseline = torch.cat([for_value[:, :1], for_value[:, 1:] + len(distinct)], dim=1)

        hidden = features.hidden.index_select(0, own)
        goal = None if features.goal is None else features.goal.index_select(0, own)
        query = self.query(hidden).unflatten(-1, (1, ATTENTION_HEADS, -1))
        # Attention takes an average, which would hide how many members there are.
        log_group_size = (~absent).sum(1, keepdim=True).log()

        def estimate(token_indices: Tensor) -> dict[str, Tensor]:
            attended = _attend(query, F.embedding(token_indices, tokens), absent)
            summary = self.readout(torch.cat([hidden, attended, log_group_size], dim=-1))
            return self.head(summary, goal)

        return estimate(for_value), estimate(for_baseline)

    def _encoded_actions(self, batch: Batch) -> list[Tensor]:
        """The continuous actions as the env got them, and then each branch's choice one-hot."""
        choices = []
        for index, size in enumerate(self.actions.branches):
            choices.append(F.one_hot(batch.discrete[:, index], size).float())
        return [batch.continuous.clamp(-1, 1), *choices]


def _attend(query: Tensor, tokens: Tensor, absent: Tensor) -> Tensor:
    """Multi-head attention with one query for each row. The result is `[rows, width]`.

    Args:
        query: `[rows, 1, heads, width / heads]`.
        tokens: `[rows, members, 2 * width]`. Each member's key, and then its value.
        absent: bool `[rows, members]`. True for padding.
    """
    keys, values = tokens.unflatten(-1, (2, ATTENTION_HEADS, -1)).unbind(2)
    head_size = keys.shape[-1]
    # The scores and the weights are `[rows, members, heads, 1]`.
    scores = (query * keys).sum(-1, keepdim=True) / math.sqrt(head_size)
    weights = scores.masked_fill(absent[..., None, None], -math.inf).softmax(1)
    return (weights * values).sum(1).flatten(1)
