"""Encoders turn one observation into a vector. These read vectors and entity lists; `vision` reads images."""

import math

import attrs
import torch
from torch import Tensor, nn

from sparring.builtin.networks import AttentionSettings, MLPSettings
from sparring.config.network import Activation, Initialization
from sparring.errors import TrainerConfigError
from sparring.nn.attention import SimpleTransformer
from sparring.nn.layers import MLP, is_building_graph


@attrs.frozen
class EncoderShape:
    """What an encoder's target gets after its own settings.

    It returns a module with an `output_size`, whose `forward(observation, context)` gives [batch, output_size].
    For an entity list, `context` [batch, context_size] is the encoding of the agent's other observations; else None.
    """

    shape: tuple[int, ...]
    hidden_units: int
    context_size: int = 0
    activation: Activation = "swish"
    initialization: Initialization = "kaiming"


class FlatEncoder(nn.Module):
    """The observation itself, as a vector."""

    def __init__(self, settings: object, shape: EncoderShape) -> None:
        super().__init__()
        self.output_size = math.prod(shape.shape)

    def forward(self, observation: Tensor, context: Tensor | None = None) -> Tensor:
        return observation if observation.dim() == 2 else observation.flatten(1)


class StackEncoder(nn.Module):
    """Some layers, then dense ones of `hidden_units` over whatever they give."""

    def __init__(self, shape: EncoderShape, *layers: nn.Module, dense_layers: int = 1) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers, nn.Flatten())
        with torch.no_grad():
            size = self.layers(torch.zeros(1, *shape.shape)).shape[1]
        self.dense = MLP(
            size, dense_layers, shape.hidden_units, shape.activation, shape.initialization
        )
        self.output_size = self.dense.output_size

    def forward(self, observation: Tensor, context: Tensor | None = None) -> Tensor:
        return self.dense(self.layers(observation))


def mlp_encoder(settings: MLPSettings, shape: EncoderShape) -> nn.Module:
    return StackEncoder(shape, dense_layers=settings.num_layers)


class EntityEncoder(nn.Module):
    """Attention over a list that is padded with zero rows."""

    def __init__(self, settings: AttentionSettings, shape: EncoderShape) -> None:
        super().__init__()
        if len(shape.shape) != 2:
            raise TrainerConfigError(
                "the encoder 'attention' reads only lists [entities, features]."
            )
        self.output_size = settings.embedding_size
        self.transformer = SimpleTransformer(
            shape.context_size,
            shape.shape[1:],
            self.output_size,
            settings.num_heads,
            shape.activation,
        )

    def forward(self, observation: Tensor, context: Tensor | None = None) -> Tensor:
        x_self = observation[:, 0, :0] if context is None else context
        if not is_building_graph():
            # Attention costs the square of the length, and lists are often far shorter than their capacity.
            used = observation.ne(0).any(2).any(0).nonzero()
            observation = observation[:, : int(used[-1]) + 1 if len(used) else 1]
        return self.transformer(x_self, [observation], SimpleTransformer.get_masks([observation]))
