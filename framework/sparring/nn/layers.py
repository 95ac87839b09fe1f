"""Dense layers: plain, stacked, and generated from a goal."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn

from sparring.config.settings.network import Activation, Initialization

ACTIVATIONS: dict[str, type[nn.Module]] = {
    "swish": nn.SiLU,
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "tanh": nn.Tanh,
    "elu": nn.ELU,
    "gelu": nn.GELU,
}
# The activations pass on about half of their input's variance, and this gain makes up for it.
HIDDEN_GAIN = math.sqrt(2)
NARROW_INPUTS = 24


def is_building_graph() -> bool:
    """True under export or compilation, where what suits one batch would be fixed for all."""
    return torch.jit.is_tracing() or torch.compiler.is_compiling()


def linear_layer(
    input_size: int,
    output_size: int,
    initialization: Initialization | Literal["zero"] = "kaiming",
    gain: float = 1.0,
    bias: bool = True,
) -> nn.Linear:
    """Make a linear layer whose bias starts at zero.

    Args:
        input_size: The width of the input.
        output_size: The width of the output.
        initialization: How the weights are drawn: `kaiming`, `orthogonal`, `xavier`, `uniform`,
            which is torch's default, or `zero`.
        gain: What the weights are then multiplied by.
        bias: Whether the layer has a bias.

    Returns:
        A layer from `[..., input_size]` to `[..., output_size]`.

    Raises:
        ValueError: `initialization` is none of these.
    """
    is_narrow = bias and 1 < input_size < NARROW_INPUTS <= output_size
    layer = (NarrowLinear if is_narrow else nn.Linear)(input_size, output_size, bias)
    initialize(layer, initialization, gain)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


@torch.no_grad()
def initialize(
    layer: nn.Linear | nn.Conv2d, initialization: Initialization | Literal["zero"], gain: float
) -> None:
    """Draw the weights of a layer that has just been made, and multiply them by `gain`."""
    match initialization:
        case "kaiming":
            nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
        case "orthogonal":
            nn.init.orthogonal_(layer.weight)
        case "xavier":
            nn.init.xavier_uniform_(layer.weight)
        case "zero":
            nn.init.zeros_(layer.weight)
        case "uniform":
            pass  # torch has drawn them so already, within 1 / sqrt(input_size) of zero.
        case _:
            raise ValueError(
                f"No initialization {initialization!r}. "
                "Use kaiming, orthogonal, xavier, uniform or zero."
            )
    layer.weight.mul_(gain)


class NarrowLinear(nn.Linear):
    """A linear layer with few inputs, such as the first one on a short vector.

    torch would compute its gradient as a matrix of few columns, for which some BLAS libraries take
    five times as long as for one of few rows. With the weights transposed, it computes the latter.
    """

    def forward(self, input: Tensor) -> Tensor:
        if input.dim() != 2 or not torch.is_grad_enabled() or is_building_graph():
            return super().forward(input)
        return torch.addmm(self.bias, input, self.weight.T.contiguous())


class MLP(nn.Sequential):
    """Linear layers, each followed by the activation.

    It maps `[..., input_size]` to `[..., output_size]`.

    Args:
        input_size: The width of the input.
        num_layers: How many layers there are. With none, the input is passed on as it is.
        hidden_size: The width of all layers, or one width for each.
        activation: `swish`, `relu`, `leaky_relu`, `tanh`, `elu` or `gelu`.
        initialization: How the weights are drawn: `kaiming`, `orthogonal`, `xavier` or `uniform`.
        layer_norm: Whether a `LayerNorm` stands between each layer and its activation.

    Attributes:
        output_size: The last layer's width, or `input_size` if there are no layers.

    Raises:
        ValueError: The activation or the initialization is unknown, or the number of widths is not
            `num_layers`.
    """

    def __init__(
        self,
        input_size: int,
        num_layers: int,
        hidden_size: int | Sequence[int],
        activation: Activation = "swish",
        initialization: Initialization = "kaiming",
        layer_norm: bool = False,
    ) -> None:
        super().__init__()
        if activation not in ACTIVATIONS:
            raise ValueError(f"No activation {activation!r}. Use one of {', '.join(ACTIVATIONS)}.")
        if not isinstance(hidden_size, Sequence):
            hidden_size = [hidden_size] * num_layers
        elif len(hidden_size) != num_layers:
            raise ValueError(f"{num_layers} layers need as many widths, not {list(hidden_size)}.")

        sizes = [input_size, *hidden_size]
        for size_in, size_out in pairwise(sizes):
            self.append(linear_layer(size_in, size_out, initialization, HIDDEN_GAIN))
            if layer_norm:
                self.append(nn.LayerNorm(size_out))
            self.append(ACTIVATIONS[activation]())
        self.output_size = sizes[-1]


class HyperNetwork(nn.Module):
    """A linear layer whose weights and bias a small network generates from each row's goal.

    The small network turns the goal into a code, and the weights are
    `W(goal) = W_shared + sum over k of code(goal)[k] * W[k]`. Applying every `W[k]` first and
    mixing afterwards gives the same result, without ever holding a weight matrix for each row.

    Args:
        input_size: The width of the input.
        output_size: The width of the output.
        goal_size: The width of the goal.
        layer_size: The width of the generating network's layers, and so of the code.
        num_layers: How many layers the generating network has. With none, the goal is the code.
        gain: What to multiply the initial generated weights by.
        initialization: How `W_shared` and each `W[k]` are drawn, as for `linear_layer`.
    """

    def __init__(
        self,
        input_size: int,
        output_size: int,
        goal_size: int,
        layer_size: int = 16,
        num_layers: int = 1,
        gain: float = 1.0,
        initialization: Initialization = "kaiming",
    ) -> None:
        super().__init__()
        self.output_size = output_size
        self.code = MLP(goal_size, num_layers, layer_size)
        code_size = self.code.output_size

        # The shared weights and the mixture of the others each make up half of the variance.
        shared_gain = gain / math.sqrt(2)
        term_gain = gain / math.sqrt(2 * code_size)
        self.shared = linear_layer(input_size, output_size, initialization, shared_gain)
        self.generated = linear_layer(
            input_size, code_size * output_size, initialization, term_gain
        )

    def forward(self, inputs: Tensor, goal: Tensor) -> Tensor:
        """Apply to each row the layer that its goal generates.

        Args:
            inputs: `[batch, input_size]`.
            goal: `[batch, goal_size]`.

        Returns:
            The outputs, as `[batch, output_size]`.
        """
        terms = self.generated(inputs).reshape(-1, self.code.output_size, self.output_size)
        shared = self.shared(inputs)
        code = self.code(goal).unsqueeze(1)  # [batch, 1, code_size]
        return shared + torch.bmm(code, terms).squeeze(1)
