"""Dense layers: plain, stacked, and generated from a goal."""

import math
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn

from sparring.config.network import Activation, Initialization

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


def is_building_graph() -> bool:
    """True under export or compilation, where a shortcut that suits one batch would be fixed for all."""
    return torch.jit.is_tracing() or torch.compiler.is_compiling()


def has_hooks(network: nn.Module) -> bool:
    """Whether Python of someone else's runs beside the modules' own, which a shortcut would leave out."""
    return any(
        each._forward_pre_hooks or each._forward_hooks or each._backward_hooks
        for each in network.modules()
    )


def linear_layer(
    input_size: int,
    output_size: int,
    initialization: Initialization | Literal["zero"] = "kaiming",
    gain: float = 1.0,
    bias: bool = True,
) -> nn.Linear:
    """A linear layer with zero bias, whose weights are drawn by `initialization` and multiplied by `gain`."""
    layer = nn.Linear(input_size, output_size, bias)
    initialize(layer, initialization, gain)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


@torch.no_grad()
def initialize(
    layer: nn.Linear | nn.Conv2d, initialization: Initialization | Literal["zero"], gain: float
) -> None:
    """Draw the weights of a layer that has just been made."""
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
            pass  # torch's own: within 1 / sqrt(input_size).
        case _:
            raise ValueError(
                f"No initialization {initialization!r}. Use kaiming, orthogonal, xavier, uniform or zero."
            )
    layer.weight.mul_(gain)


class MLP(nn.Sequential):
    """`num_layers` linear layers, each followed by the activation. With none it passes its input on."""

    def __init__(
        self,
        input_size: int,
        num_layers: int,
        hidden_size: int,
        activation: Activation = "swish",
        initialization: Initialization = "kaiming",
    ) -> None:
        super().__init__()
        if activation not in ACTIVATIONS:
            raise ValueError(f"No activation {activation!r}. Use one of {', '.join(ACTIVATIONS)}.")
        sizes = [input_size] + [hidden_size] * num_layers
        for size_in, size_out in pairwise(sizes):
            self.append(linear_layer(size_in, size_out, initialization, HIDDEN_GAIN))
            self.append(ACTIVATIONS[activation]())
        self.output_size = sizes[-1]


class HyperNetwork(nn.Module):
    """A linear layer whose weights and bias a small network generates from each row's goal.

    The generated weights are W(goal) = W[0] + sum over k of code(goal)[k] * W[k + 1]. Applying every W[k] first and
    mixing afterwards gives the same result without ever holding a weight matrix per row.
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
        terms = self.code.output_size
        self.shared = linear_layer(input_size, output_size, initialization, gain / math.sqrt(2))
        self.generated = linear_layer(
            input_size, terms * output_size, initialization, gain / math.sqrt(2 * terms)
        )

    def forward(self, inputs: Tensor, goal: Tensor) -> Tensor:
        """[batch, input_size] and [batch, goal_size] give [batch, output_size]."""
        terms = self.generated(inputs).reshape(-1, self.code.output_size, self.output_size)
        return self.shared(inputs) + torch.bmm(self.code(goal).unsqueeze(1), terms).squeeze(1)
