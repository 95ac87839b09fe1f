"""Heads, which turn a body's features into values, Q-values or a policy's logits.

A head gives one output for each stream. A critic has a stream for each reward signal, and a policy
has a single one.
"""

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
    """What a head is built for. A registered head is called as `target(settings, shape)`.

    The target returns a module whose `forward(hidden, goal)` takes `[batch, input_size]` and
    `[batch, goal_size]`. It maps each stream's name to `[batch, output_size]`, or to `[batch]` when
    `output_size` is 1.

    Attributes:
        stream_names: The names of the outputs: a critic's reward streams, or just `"policy"`.
        input_size: The width of `hidden`.
        output_size: The width of each stream's output.
        goal_size: The width of `goal`. When it is 0, `goal` is None.
        gain: What to multiply the last layer's initial weights by. It is small for a policy, so
            that the policy starts near uniform.
    """

    stream_names: Sequence[str]
    input_size: int
    output_size: int = 1
    goal_size: int = 0
    gain: float = 1.0


class ValueHeads(nn.Module):
    """One linear output for each stream.

    Args:
        stream_names: The names of the outputs.
        input_size: The width of the features.
        output_size: The width of each stream's output.
        gain: What to multiply the initial weights by.
    """

    def __init__(
        self, stream_names: Sequence[str], input_size: int, output_size: int = 1, gain: float = 1.0
    ) -> None:
        super().__init__()
        self.stream_names = tuple(stream_names)
        self.output_size = output_size
        self.layer = linear_layer(input_size, len(self.stream_names) * output_size, gain=gain)

    def forward(self, hidden: Tensor, goal: Tensor | None = None) -> dict[str, Tensor]:
        """Compute every stream's output.

        Args:
            hidden: `[batch, input_size]`. The features.
            goal: Ignored. Every head is called with it.

        Returns:
            By stream name, `[batch, output_size]`, or `[batch]` when `output_size` is 1.
        """
        return _split_streams(self.layer(hidden), self.stream_names, self.output_size)


class ValueHeadsHyperNetwork(nn.Module):
    """One linear output for each stream, with weights that are generated from each row's goal.

    Args:
        num_layers: How many layers the generating network has.
        layer_size: The width of those layers.
        num_goals: The width of a goal vector, which is also how many goal indices there are.
        stream_names: The names of the outputs.
        input_size: The width of the features.
        output_size: The width of each stream's output.
        gain: What to multiply the initial generated weights by.
    """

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
        total_size = len(self.stream_names) * output_size
        self.layer = HyperNetwork(input_size, total_size, num_goals, layer_size, num_layers, gain)

    def forward(self, hidden: Tensor, goal: Tensor) -> dict[str, Tensor]:
        """Compute every stream's output.

        Args:
            hidden: `[batch, input_size]`. The features.
            goal: Vectors `[batch, num_goals]`, or indices `[batch]` or `[batch, 1]`. An index
                stands for its one-hot vector.

        Returns:
            By stream name, `[batch, output_size]`, or `[batch]` when `output_size` is 1.

        Raises:
            ValueError: `goal` has another shape, or an index is not a whole number in range.
        """
        vectors = self._as_vectors(goal).to(hidden.dtype)
        return _split_streams(self.layer(hidden, vectors), self.stream_names, self.output_size)

    def _as_vectors(self, goal: Tensor) -> Tensor:
        row_shape = goal.shape[1:]
        # With a single goal, [batch, 1] may be either. Floats count as vectors there.
        if row_shape == (self.num_goals,) and (self.num_goals > 1 or goal.is_floating_point()):
            return goal
        if goal.dim() == 0 or row_shape not in ((), (1,)):
            raise ValueError(
                f"Goals are [batch] indices or [batch, {self.num_goals}] vectors, "
                f"not {list(goal.shape)}."
            )

        indices = goal.flatten()
        is_invalid = (indices != indices.long()) | (indices < 0) | (indices >= self.num_goals)
        if torch.any(is_invalid):
            raise ValueError(f"Goal indices must be whole numbers from 0 to {self.num_goals - 1}.")
        return F.one_hot(indices.long(), self.num_goals)


def linear_head(settings: object, shape: HeadShape) -> nn.Module:
    """Build the `linear` head."""
    return ValueHeads(shape.stream_names, shape.input_size, shape.output_size, shape.gain)


def hyper_head(settings: HyperHeadSettings, shape: HeadShape) -> nn.Module:
    """Build the `hyper` head, or raise a `TrainerConfigError` if there is no goal."""
    if not shape.goal_size:
        raise TrainerConfigError(
            "The head type 'hyper' needs a goal, and no observation is one. Mark one with "
            "`environment.observations: {NAME: {goal: true}}`, or use the type 'linear'."
        )
    return ValueHeadsHyperNetwork(
        num_layers=settings.num_layers,
        layer_size=settings.layer_size,
        num_goals=shape.goal_size,
        stream_names=shape.stream_names,
        input_size=shape.input_size,
        output_size=shape.output_size,
        gain=shape.gain,
    )


def _split_streams(outputs: Tensor, names: Sequence[str], output_size: int) -> dict[str, Tensor]:
    """Split `[batch, streams * output_size]` along its last axis, and drop that if it is 1 wide."""
    parts = [outputs] if len(names) == 1 else outputs.split(output_size, dim=-1)
    return {
        name: part.squeeze(-1) if output_size == 1 else part
        for name, part in zip(names, parts, strict=True)
    }
