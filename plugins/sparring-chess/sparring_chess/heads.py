"""Move heads. Each reads n squares' features, laid end to end, and scores the n * n moves from one to another.

n is the root of `output_size`: 64 in chess. Other sizes are rounded up, so both keep the contract of any head.
"""

import math

from torch import Tensor, nn
from torch.nn import functional as F

from sparring.nn import HeadShape, ValueHeads, linear_layer


class _OverSquares(nn.Module):
    def __init__(self, shape: HeadShape) -> None:
        super().__init__()
        self.shape = shape
        self.count = math.ceil(math.sqrt(shape.output_size))
        self.width = math.ceil(shape.input_size / self.count)

    def squares(self, hidden: Tensor) -> Tensor:
        """[batch, n, width]."""
        return F.pad(hidden, (0, self.count * self.width - self.shape.input_size)).unflatten(
            1, (self.count, -1)
        )


class MoveClasses(_OverSquares):
    """Classifies the mean of the squares, with weights of its own for each move."""

    def __init__(self, settings: object, shape: HeadShape) -> None:
        super().__init__(shape)
        self.classes = ValueHeads(shape.stream_names, self.width, shape.output_size, shape.gain)

    def forward(self, hidden: Tensor, goal: Tensor | None = None) -> dict[str, Tensor]:
        return self.classes(self.squares(hidden).mean(1))


class FromTo(_OverSquares):
    """A move scores the dot product of what its origin offers and what its target asks for."""

    def __init__(self, settings: object, shape: HeadShape) -> None:
        super().__init__(shape)
        size = len(shape.stream_names) * self.width
        self.origins = linear_layer(self.width, size)
        self.targets = linear_layer(self.width, size, gain=shape.gain)

    def forward(self, hidden: Tensor, goal: Tensor | None = None) -> dict[str, Tensor]:
        squares = self.squares(hidden)
        origins = self.origins(squares).split(self.width, -1)
        targets = self.targets(squares).split(self.width, -1)
        scores = {}
        for name, origin, target in zip(self.shape.stream_names, origins, targets, strict=True):
            pairs = (origin @ target.transpose(1, 2)).flatten(1) / math.sqrt(self.width)
            scores[name] = (
                pairs[:, 0] if self.shape.output_size == 1 else pairs[:, : self.shape.output_size]
            )
        return scores
