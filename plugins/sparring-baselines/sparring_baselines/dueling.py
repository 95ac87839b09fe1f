"""The dueling head (Wang et al., 2016)."""

from torch import Tensor, nn

from sparring.nn import HeadShape, ValueHeads


class DuelingHead(nn.Module):
    """Splits each Q-value into the value of the state and the advantage of the choice.

    For each stream, `Q = V + A - mean(A)`. All choices share `V`, so what one of them teaches about
    a state holds for the others too.

    Args:
        settings: Ignored. Every head is built with its settings, and this one has none.
        shape: The names of the streams, and the sizes of the input and the output.

    Attributes:
        output_size: The number of choices.
        values: The layer that gives `V`, one number for each stream.
        advantages: The layer that gives `A`, one number for each stream and choice.
    """

    def __init__(self, settings: object, shape: HeadShape) -> None:
        super().__init__()
        self.output_size = shape.output_size
        self.values = ValueHeads(
            shape.stream_names, shape.input_size, output_size=1, gain=shape.gain
        )
        self.advantages = ValueHeads(
            shape.stream_names, shape.input_size, output_size=shape.output_size, gain=shape.gain
        )

    def forward(self, hidden: Tensor, goal: Tensor | None = None) -> dict[str, Tensor]:
        """Compute every stream's Q-values.

        Args:
            hidden: `[rows, input_size]`. The features.
            goal: Ignored. Every head is called with it.

        Returns:
            By stream name, `[rows, output_size]`, or `[rows]` when `output_size` is 1.
        """
        values = self.values(hidden)
        if self.output_size == 1:  # A lone output has no advantage over the mean.
            return values

        q_values = {}
        for name, advantages in self.advantages(hidden).items():
            state_value = values[name].unsqueeze(1)  # [rows, 1]
            mean_advantage = advantages.mean(1, keepdim=True)  # [rows, 1]
            q_values[name] = state_value + advantages - mean_advantage
        return q_values
