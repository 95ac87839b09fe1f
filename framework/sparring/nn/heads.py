"""Heads turn a body's features into one output per stream: values, Q-values or a policy's logits."""

from collections.abc import Sequence

import attrs
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sparring.builtin.networks import HyperHeadSettings
from sparring.errors import TrainerConfigError
from sparring.nn.layers import HyperNetwork, linear_layer


@attrs.frozen
class HeadShape:
    """What a head's target gets after its own settings.

    It returns a module whose `forward(hidden, goal)` maps each stream's name to [batch, output_size], or to [batch]
    when `output_size` is 1. `goal` is [batch, goal_size], or None when `goal_size` is 0.
    """

    stream_names: Sequence[str]
    input_size: int
    output_size: int = 1
    goal_size: int = 0
    gain: float = (
        1.0  # For the last layer's weights: small for a policy, so that it starts near uniform.
    )


def _by_stream(outputs: Tensor, names: Sequence[str], output_size: int) -> dict[str, Tensor]:
    """Split [batch, streams * output_size]. The batch stays in front, so that no row borrows from another."""
    parts = [outputs] if len(names) == 1 else outputs.split(output_size, dim=-1)
    return {
        name: part.squeeze(-1) if output_size == 1 else part
        for name, part in zip(names, parts, strict=True)
    }


class ValueHeads(nn.Module):
    """One linear output per stream."""

    def __init__(
        self, stream_names: Sequence[str], input_size: int, output_size: int = 1, gain: float = 1.0
    ) -> None:
        super().__init__()
        self.stream_names = tuple(stream_names)
        self.output_size = output_size
        self.layer = linear_layer(input_size, len(self.stream_names) * output_size, gain=gain)

    def forward(self, hidden: Tensor, goal: Tensor | None = None) -> dict[str, Tensor]:
        return _by_stream(self.layer(hidden), self.stream_names, self.output_size)


class ValueHeadsHyperNetwork(nn.Module):
    """One linear output per stream, with weights generated from each row's goal."""

    def __init__(
        self,
        num_layers: int,
        layer_size: int,
        num_goals: int,
        stream_names: Sequence[str],
        input_size: int,
        output_size: int = 1,
        gain: float = 1.0,
    ) -> None:
        super().__init__()
        self.stream_names = tuple(stream_names)
        self.output_size = output_size
        self.num_goals = num_goals
        outputs = len(self.stream_names) * output_size
        self.layer = HyperNetwork(input_size, outputs, num_goals, layer_size, num_layers, gain)

    def forward(self, hidden: Tensor, goal: Tensor) -> dict[str, Tensor]:
        """`goal` holds vectors [batch, num_goals], or indices [batch] or [batch, 1]."""
        vectors = self._as_vectors(goal).to(hidden.dtype)
        return _by_stream(self.layer(hidden, vectors), self.stream_names, self.output_size)

    def _as_vectors(self, goal: Tensor) -> Tensor:
        if goal.shape[1:] == (self.num_goals,) and (self.num_goals > 1 or goal.is_floating_point()):
            return goal
        if goal.dim() == 0 or goal.shape[1:] not in ((), (1,)):
            raise ValueError(
                f"Goals are [batch] indices or [batch, {self.num_goals}] vectors, not {list(goal.shape)}."
            )
        indices = goal.flatten()
        if torch.any((indices != indices.long()) | (indices < 0) | (indices >= self.num_goals)):
            raise ValueError(f"Goal indices must be whole numbers from 0 to {self.num_goals - 1}.")
        return F.one_hot(indices.long(), self.num_goals)


def linear_head(settings: object, shape: HeadShape) -> nn.Module:
    return ValueHeads(shape.stream_names, shape.input_size, shape.output_size, shape.gain)


def hyper_head(settings: HyperHeadSettings, shape: HeadShape) -> nn.Module:
    if not shape.goal_size:
        raise TrainerConfigError(
            "The head type 'hyper' needs a goal, and no observation is one. "
            "Mark one with `environment.observations: {NAME: {goal: true}}`, or use the type 'linear'."
        )
    return ValueHeadsHyperNetwork(
        settings.num_layers,
        settings.layer_size,
        shape.goal_size,
        shape.stream_names,
        shape.input_size,
        shape.output_size,
        shape.gain,
    )
