"""The dueling head (Wang et al., 2016)."""

from torch import Tensor, nn

from sparring.nn import HeadShape, ValueHeads


class DuelingHead(nn.Module):
    """Q = V + A - mean(A) for each stream, so that what one choice teaches about a state holds for all of them."""

    def __init__(self, settings: object, shape: HeadShape) -> None:
        super().__init__()
        self.output_size = shape.output_size
        self.values = ValueHeads(shape.stream_names, shape.input_size, 1, shape.gain)
        self.advantages = ValueHeads(
            shape.stream_names, shape.input_size, shape.output_size, shape.gain
        )

    def forward(self, hidden: Tensor, goal: Tensor | None = None) -> dict[str, Tensor]:
        values = self.values(hidden)
        if self.output_size == 1:  # A lone output has no advantage over the mean.
            return values
        return {
            name: values[name].unsqueeze(1) + advantage - advantage.mean(1, keepdim=True)
            for name, advantage in self.advantages(hidden).items()
        }
