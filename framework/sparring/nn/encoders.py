"""Encoders, which turn one observation into a vector.

Those here read vectors and entity lists. Those for images are in `vision.py`.
"""

import math

import attrs
import torch
from torch import Tensor, nn

from sparring.builtin.networks import AttentionSettings, MLPSettings
from sparring.config.settings.network import Activation, Initialization
from sparring.errors import TrainerConfigError
from sparring.nn.attention import SimpleTransformer
from sparring.nn.layers import MLP, is_building_graph


@attrs.frozen
class EncoderShape:
    """What an encoder is built for. A registered encoder is called as `target(settings, shape)`.

    The target returns a module with an `output_size`, whose `forward(observation, context)` gives
    `[batch, output_size]`. The observation comes as scaled floats `[batch, *shape]`. For an entity
    list, `context` is the encoding `[batch, context_size]` of the agent's other observations. For
    other kinds, or if there are no others, it is None. The target raises `TrainerConfigError` for
    a shape that it cannot read.

    Attributes:
        shape: The shape of one observation. An image is `[channels, height, width]`, and an entity
            list is `[capacity, features]`.
        hidden_units: The `hidden_units` of `network_settings`.
        context_size: The width of `context`, or 0 if that is None.
        activation: The `activation` of `network_settings`.
        initialization: The `initialization` of `network_settings`.
    """

    shape: tuple[int, ...]
    hidden_units: int
    context_size: int = 0
    activation: Activation = "swish"
    initialization: Initialization = "kaiming"


class FlatEncoder(nn.Module):
    """The `flat` encoder: the observation itself, as a vector."""

    def __init__(self, settings: object, shape: EncoderShape) -> None:
        super().__init__()
        self.output_size = math.prod(shape.shape)

    def forward(self, observation: Tensor, context: Tensor | None = None) -> Tensor:
        """Flatten `[batch, *shape]` to `[batch, output_size]`."""
        return observation if observation.dim() == 2 else observation.flatten(1)


class StackEncoder(nn.Module):
    """Some layers, and then dense ones of `hidden_units` over whatever they give, flattened."""

    def __init__(self, shape: EncoderShape, *layers: nn.Module, dense_layers: int = 1) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers, nn.Flatten())
        with torch.no_grad():
            flat_size = self.layers(torch.zeros(1, *shape.shape)).shape[1]
        self.dense = MLP(
            flat_size, dense_layers, shape.hidden_units, shape.activation, shape.initialization
        )
        self.output_size = self.dense.output_size

    def forward(self, observation: Tensor, context: Tensor | None = None) -> Tensor:
        """Encode `[batch, *shape]` as `[batch, output_size]`."""
        return self.dense(self.layers(observation))


def mlp_encoder(settings: MLPSettings, shape: EncoderShape) -> nn.Module:
    """Build the `mlp` encoder: dense layers over the flattened observation."""
    return StackEncoder(shape, dense_layers=settings.num_layers)


class EntityEncoder(nn.Module):
    """The `attention` encoder, for a list of entities that is padded with rows of zeros."""

    def __init__(self, settings: AttentionSettings, shape: EncoderShape) -> None:
        super().__init__()
        if len(shape.shape) != 2:
            raise TrainerConfigError(
                "the encoder 'attention' reads only lists [entities, features]."
            )
        _, features = shape.shape
        self.output_size = settings.embedding_size
        self.transformer = SimpleTransformer(
            x_self_size=shape.context_size,
            entities_sizes=[features],
            embedding_size=settings.embedding_size,
            num_heads=settings.num_heads,
            activation=shape.activation,
        )

    def forward(self, observation: Tensor, context: Tensor | None = None) -> Tensor:
        """Encode `[batch, capacity, features]` as `[batch, output_size]`."""
        if context is None:
            context = observation[:, 0, :0]  # Empty: [batch, 0].
        # On a GPU, waiting to hear the longest list's length would cost more than the padding.
        if observation.is_cpu and not is_building_graph():
            observation = _trim_padding(observation)
        masks = SimpleTransformer.get_masks([observation])
        return self.transformer(context, [observation], masks)


def _trim_padding(entities: Tensor) -> Tensor:
    """Cut off the rows at the end that no list of the batch uses, but keep at least one.

    Attention costs the square of the length, and lists are often far shorter than their capacity.
    """
    used_rows = entities.ne(0).any(2).any(0).nonzero()
    length = int(used_rows[-1]) + 1 if len(used_rows) else 1
    return entities[:, :length]
