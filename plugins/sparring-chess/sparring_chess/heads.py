"""Two heads that score moves.

Each reads the features of n squares, laid end to end, and scores the n * n moves from one square
to another. In chess, n is 64.

A registered head has to accept any shape, since a config may pick it for any network. So n is the
square root of `output_size`, rounded up, and the input is padded until it divides into n squares.
"""

import math

from torch import Tensor, nn
from torch.nn import functional as F

from sparring.nn import HeadShape, ValueHeads, linear_layer


class _HeadOverSquares(nn.Module):
    """What both heads share: cutting the flat input into squares."""

    def __init__(self, shape: HeadShape) -> None:
        super().__init__()
        self.shape = shape
        self.square_count = math.ceil(math.sqrt(shape.output_size))
        self.width = math.ceil(shape.input_size / self.square_count)

    def as_squares(self, hidden: Tensor) -> Tensor:
        """Reshape `[batch, input_size]` to `[batch, n, width]`."""
        padding = self.square_count * self.width - self.shape.input_size
        return F.pad(hidden, (0, padding)).unflatten(1, (self.square_count, -1))


class MoveClasses(_HeadOverSquares):
    """The head `move_classes`, which reads the mean of the squares and has weights for each move.

    Args:
        settings: None, since this head has no settings.
        shape: The sizes and the output streams that the network asks for.
    """

    def __init__(self, settings: object, shape: HeadShape) -> None:
        super().__init__(shape)
        self.classes = ValueHeads(shape.stream_names, self.width, shape.output_size, shape.gain)

    def forward(self, hidden: Tensor, goal: Tensor | None = None) -> dict[str, Tensor]:
        """Score the moves.

        Args:
            hidden: `[batch, input_size]`, the features of the squares.
            goal: Not used.

        Returns:
            `[batch, output_size]` for each stream, or `[batch]` if `output_size` is 1.
        """
        return self.classes(self.as_squares(hidden).mean(1))


class FromTo(_HeadOverSquares):
    """The head `from_to`, which scores a move as attention would, from its origin and its target.

    Args:
        settings: None, since this head has no settings.
        shape: The sizes and the output streams that the network asks for.
    """

    def __init__(self, settings: object, shape: HeadShape) -> None:
        super().__init__(shape)
        size = len(shape.stream_names) * self.width
        self.origins = linear_layer(self.width, size)
        self.targets = linear_layer(self.width, size, gain=shape.gain)

    def forward(self, hidden: Tensor, goal: Tensor | None = None) -> dict[str, Tensor]:
        """Score each move by the dot product of the projections of its two squares.

        Args:
            hidden: `[batch, input_size]`, the features of the squares.
            goal: Not used.

        Returns:
            `[batch, output_size]` for each stream, or `[batch]` if `output_size` is 1.
        """
        squares = self.as_squares(hidden)
        # Each stream gets its own [batch, n, width] of both projections.
        origins = self.origins(squares).split(self.width, -1)
        targets = self.targets(squares).split(self.width, -1)

        output_size = self.shape.output_size
        scores = {}
        for name, origin, target in zip(self.shape.stream_names, origins, targets, strict=True):
            products = origin @ target.transpose(1, 2)  # [batch, n, n]
            moves = products.flatten(1) / math.sqrt(self.width)
            scores[name] = moves[:, 0] if output_size == 1 else moves[:, :output_size]
        return scores
