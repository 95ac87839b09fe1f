"""The critic of MA-POCA, which attends over however many members a group has."""

import math
from collections.abc import Sequence

import attrs
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sparring.config import NetworkSettings
from sparring.nn import MLP, Body, HeadShape, Policy, linear_layer
from sparring.training import Batch

HEADS = 4


class GroupCritic(nn.Module):
    """Two estimates of an agent's return, for each reward stream.

    The value sees what every member observes. The counterfactual baseline also sees what the agent's mates do, and so
    leaves only the agent's own action open. A member's history enters as the memory that its policy had.
    """

    def __init__(
        self, policy: Policy, settings: NetworkSettings, stream_names: Sequence[str]
    ) -> None:
        super().__init__()
        self.actions = actions = policy.spec.actions
        self.body = Body(
            policy.spec.observations, attrs.evolve(settings, memory=None), policy.memory_size
        )
        size = self.body.output_size
        width = HEADS * math.ceil(settings.hidden_units / HEADS)
        layer = (1, width, settings.activation, settings.initialization)
        self.query = linear_layer(
            size, width, gain=0.25
        )  # Small, so that attention starts out even.
        self.seeing = linear_layer(size, 2 * width)  # A key and a value, as is the next.
        self.acting = nn.Sequential(
            MLP(size + actions.continuous + actions.choices, *layer), linear_layer(width, 2 * width)
        )
        self.readout = MLP(size + width + 1, *layer)
        self.head = settings.value_head.build(
            HeadShape(stream_names, width, goal_size=self.body.goal_size)
        )

    def forward(
        self, batch: Batch, members: np.ndarray
    ) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """Values and baselines [rows]. `members` is `Groups.members`, for the whole rollout."""
        table = members[batch.rows]
        # Each row is encoded once, however many of its mates are in the batch.
        rows, places = np.unique(table, return_inverse=True)
        everyone = Batch(batch.rollout, rows, batch.device)
        features = self.body(everyone.obs, extra=everyone.memory)
        acting = self.acting(torch.cat([features.hidden, *self._actions(everyone)], dim=-1))
        tokens = torch.cat([self.seeing(features.hidden), acting])

        seen = torch.from_numpy(places.reshape(table.shape)).to(batch.device)  # [rows, members]
        own = seen[:, 0]
        absent = torch.from_numpy(table < 0).to(batch.device)
        acted = torch.cat([seen[:, :1], seen[:, 1:] + len(rows)], dim=1)
        hidden = features.hidden.index_select(0, own)
        goal = None if features.goal is None else features.goal.index_select(0, own)
        query = self.query(hidden).unflatten(-1, (1, HEADS, -1))
        size = (
            (~absent).sum(1, keepdim=True).log()
        )  # Attention averages, and would hide how many there are.

        def estimate(chosen: Tensor) -> dict[str, Tensor]:
            keys, values = F.embedding(chosen, tokens).unflatten(-1, (2, HEADS, -1)).unbind(2)
            scores = (query * keys).sum(-1, keepdim=True) / math.sqrt(
                keys.shape[-1]
            )  # [rows, members, HEADS, 1]
            weights = scores.masked_fill(absent[..., None, None], -math.inf).softmax(1)
            group = (weights * values).sum(1).flatten(1)
            return self.head(self.readout(torch.cat([hidden, group, size], dim=-1)), goal)

        return estimate(seen), estimate(acted)

    def _actions(self, batch: Batch) -> list[Tensor]:
        """As the env got them: clipped numbers, then each branch's choice one-hot."""
        choices = [
            F.one_hot(batch.discrete[:, i], size).float()
            for i, size in enumerate(self.actions.branches)
        ]
        return [batch.continuous.clamp(-1, 1), *choices]
