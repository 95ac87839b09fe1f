"""Encoders for images `[channels, height, width]`. Each function builds the one of its name."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sparring.builtin.networks import BoardSettings
from sparring.errors import TrainerConfigError
from sparring.nn.encoders import EncoderShape, StackEncoder
from sparring.nn.layers import ACTIVATIONS, HIDDEN_GAIN, initialize, is_building_graph, linear_layer
from sparring.specs import ObservationSpec

SIMPLE_SMALLEST_SIDE = 20
# Small, since each of the six blocks adds to its input and nothing normalises the sum.
RESIDUAL_GAIN = 0.6


class _Convolution(NamedTuple):
    filters: int
    kernel: int
    stride: int


def is_board(spec: ObservationSpec) -> bool:
    """Whether an observation is an image that is too small for the default encoder."""
    return spec.kind == "image" and min(spec.shape[1:]) < SIMPLE_SMALLEST_SIDE


def laid_out_for(encoder: nn.Module, obs: Sequence[Tensor], reader: Any) -> Sequence[Tensor]:
    """The observations, with the channels of the `reader`'s last in memory if the encoder gains.

    Only a built-in convolution is known to. Reordering is cheapest while the image is bytes.
    """
    if type(encoder) is not _ConvolutionalEncoder or is_building_graph():
        return obs
    reordered = list(obs)
    reordered[reader.index] = obs[reader.index].contiguous(memory_format=torch.channels_last)
    return reordered


def simple(settings: object, shape: EncoderShape) -> nn.Module:
    """Two strided convolutions, and a dense layer."""
    _require_image("simple", shape, smallest_side=SIMPLE_SMALLEST_SIDE)
    return _convolutional_encoder(
        shape,
        _Convolution(filters=16, kernel=8, stride=4),
        _Convolution(filters=32, kernel=4, stride=2),
    )


def nature_cnn(settings: object, shape: EncoderShape) -> nn.Module:
    """The three convolutions of DQN's Atari network, and a dense layer."""
    _require_image("nature_cnn", shape, smallest_side=36)
    return _convolutional_encoder(
        shape,
        _Convolution(filters=32, kernel=8, stride=4),
        _Convolution(filters=64, kernel=4, stride=2),
        _Convolution(filters=64, kernel=3, stride=1),
    )


def match3(settings: object, shape: EncoderShape) -> nn.Module:
    """Two small convolutions without a stride, and a dense layer."""
    _require_image("match3", shape, smallest_side=5)
    return _convolutional_encoder(
        shape,
        _Convolution(filters=35, kernel=3, stride=1),
        _Convolution(filters=144, kernel=3, stride=1),
    )


def fully_connected(settings: object, shape: EncoderShape) -> nn.Module:
    """One dense layer over all the pixels."""
    return StackEncoder(shape)


def resnet(settings: object, shape: EncoderShape) -> nn.Module:
    """Three stages of a convolution, pooling and two residual blocks, and a dense layer."""
    _require_image("resnet", shape, smallest_side=15)
    activation = ACTIVATIONS[shape.activation]
    channels = shape.shape[0]
    stages = nn.Sequential()
    for filters in (16, 32, 32):
        stages.append(nn.Conv2d(channels, filters, 3, padding=1))
        stages.append(nn.MaxPool2d(3, stride=2))
        stages.append(_ResidualBlock(filters, activation))
        stages.append(_ResidualBlock(filters, activation))
        channels = filters

    for layer in stages.modules():
        if isinstance(layer, nn.Conv2d):
            initialize(layer, shape.initialization, RESIDUAL_GAIN)
    return _ConvolutionalEncoder(shape, stages, activation())


def board(settings: BoardSettings, shape: EncoderShape) -> nn.Module:
    """Convolutions that never stride or pool, since every cell of a board matters."""
    kernel = settings.kernel_size
    if settings.padding:
        # An even kernel needs one more cell after the board than before it.
        before = (kernel - 1) // 2
        after = kernel // 2
        padding = (before, after, before, after)
        smallest_side = 1
    else:
        padding = (0, 0, 0, 0)
        smallest_side = 1 + settings.num_layers * (kernel - 1)
    _require_image("board", shape, smallest_side)

    # The first convolution is a linear layer on each window, and gives its channels last.
    activation = ACTIVATIONS[shape.activation]
    channels = settings.channels
    window_size = shape.shape[0] * kernel**2
    layers: list[nn.Module] = [
        _Windows(shape.shape, kernel, padding),
        linear_layer(window_size, channels, shape.initialization, HIDDEN_GAIN),
        activation(),
        _Permute(0, 3, 1, 2),  # To [batch, channels, height, width].
    ]
    for _ in range(settings.num_layers - 1):
        convolution = nn.Conv2d(channels, channels, kernel)
        initialize(convolution, shape.initialization, HIDDEN_GAIN)
        layers += [nn.ZeroPad2d(padding), convolution, activation()]
    layers.append(_Permute(0, 2, 3, 1))  # Back to [batch, height, width, channels].
    return StackEncoder(shape, *layers, dense_layers=1 if settings.dense else 0)


def _convolutional_encoder(shape: EncoderShape, *convolutions: _Convolution) -> nn.Module:
    layers: list[nn.Module] = []
    channels = shape.shape[0]
    for filters, kernel, stride in convolutions:
        convolution = nn.Conv2d(channels, filters, kernel, stride)
        initialize(convolution, shape.initialization, HIDDEN_GAIN)
        layers += [convolution, ACTIVATIONS[shape.activation]()]
        channels = filters
    return _ConvolutionalEncoder(shape, *layers)


def _require_image(name: str, shape: EncoderShape, smallest_side: int) -> None:
    if len(shape.shape) != 3:
        raise TrainerConfigError(f"the encoder {name!r} reads only images.")
    if min(shape.shape[1:]) < smallest_side:
        advice = "Set padding: true" if name == "board" else "Use board or fully_connected"
        raise TrainerConfigError(
            f"the encoder {name!r} needs an image of at least "
            f"{smallest_side} x {smallest_side}. {advice}."
        )


class _ConvolutionalEncoder(StackEncoder):
    """One whose first layer is a convolution."""


class _ResidualBlock(nn.Module):
    def __init__(self, channels: int, activation: type[nn.Module]) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            activation(),
            nn.Conv2d(channels, channels, 3, padding=1),
            activation(),
            nn.Conv2d(channels, channels, 3, padding=1),
        )

    def forward(self, image: Tensor) -> Tensor:
        return image + self.layers(image)


class _Windows(nn.Module):
    """Gives every kernel-sized window of an image as a vector: `[batch, height, width, cells]`.

    A linear layer on these is a convolution, and for a board's few planes it takes two thirds of
    the time.
    """

    cells: Tensor  # For each cell of each window, its index in the flattened, padded image.

    def __init__(self, shape: tuple[int, ...], kernel: int, padding: tuple[int, ...]) -> None:
        super().__init__()
        self.padding = padding
        padded = F.pad(torch.empty(shape), padding)
        indices = torch.arange(padded.numel()).view_as(padded)
        # From [channels, height, width, kernel, kernel] to [height, width, cells].
        windows = indices.unfold(1, kernel, 1).unfold(2, kernel, 1)
        cells = windows.permute(1, 2, 0, 3, 4).flatten(2)
        self.shape = tuple(cells.shape)
        self.register_buffer("cells", cells.flatten(), persistent=False)

    def forward(self, image: Tensor) -> Tensor:
        padded = F.pad(image, self.padding) if any(self.padding) else image
        return padded.flatten(1).index_select(1, self.cells).reshape(-1, *self.shape)


class _Permute(nn.Module):
    def __init__(self, *order: int) -> None:
        super().__init__()
        self.order = order

    def forward(self, values: Tensor) -> Tensor:
        return values.permute(self.order)
