"""Encoders for images [channels, height, width]."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sparring.builtin.networks import BoardSettings
from sparring.errors import TrainerConfigError
from sparring.nn.encoders import EncoderShape, StackEncoder
from sparring.nn.layers import ACTIVATIONS, HIDDEN_GAIN, initialize, linear_layer

SIMPLE_SMALLEST_SIDE = 20
# Small, since each of the six blocks adds to its input and nothing normalises the sum.
RESIDUAL_GAIN = 0.6


def simple(settings: object, shape: EncoderShape) -> nn.Module:
    _require_image("simple", shape, SIMPLE_SMALLEST_SIDE)
    return _convolutions(shape, [(16, 8, 4), (32, 4, 2)])


def nature_cnn(settings: object, shape: EncoderShape) -> nn.Module:
    _require_image("nature_cnn", shape, 36)
    return _convolutions(shape, [(32, 8, 4), (64, 4, 2), (64, 3, 1)])


def match3(settings: object, shape: EncoderShape) -> nn.Module:
    _require_image("match3", shape, 5)
    return _convolutions(shape, [(35, 3, 1), (144, 3, 1)])


def fully_connected(settings: object, shape: EncoderShape) -> nn.Module:
    return StackEncoder(shape)


def board(settings: BoardSettings, shape: EncoderShape) -> nn.Module:
    """Never strides or pools, since every cell of a board matters."""
    kernel = settings.kernel_size
    _require_image(
        "board", shape, 1 if settings.padding else 1 + settings.num_layers * (kernel - 1)
    )
    activation = ACTIVATIONS[shape.activation]
    channels = settings.channels
    # An even kernel needs one more cell after the board than before it.
    before, after = ((kernel - 1) // 2, kernel // 2) if settings.padding else (0, 0)
    windows = _Windows(shape.shape, kernel, (before, after) * 2)
    first = linear_layer(shape.shape[0] * kernel**2, channels, shape.initialization, HIDDEN_GAIN)
    layers: list[nn.Module] = [windows, first, activation(), _Permuted(0, 3, 1, 2)]
    for _ in range(settings.num_layers - 1):
        convolution = nn.Conv2d(channels, channels, kernel)
        initialize(convolution, shape.initialization, HIDDEN_GAIN)
        layers += [nn.ZeroPad2d((before, after, before, after)), convolution, activation()]
    return StackEncoder(shape, *layers, _Permuted(0, 2, 3, 1), dense_layers=int(settings.dense))


class _Windows(nn.Module):
    """Every kernel-sized window as a vector, [batch, height, width, cells].

    A linear layer on these is a convolution, and for a board's few planes it takes two thirds of the time.
    """

    cells: Tensor

    def __init__(self, shape: tuple[int, ...], kernel: int, padding: tuple[int, ...]) -> None:
        super().__init__()
        self.padding = padding
        padded = F.pad(torch.empty(shape), padding)
        windows = (
            torch.arange(padded.numel()).view_as(padded).unfold(1, kernel, 1).unfold(2, kernel, 1)
        )
        cells = windows.permute(1, 2, 0, 3, 4).flatten(2)
        self.shape = tuple(cells.shape)
        self.register_buffer("cells", cells.flatten(), persistent=False)

    def forward(self, image: Tensor) -> Tensor:
        padded = F.pad(image, self.padding) if any(self.padding) else image
        return padded.flatten(1).index_select(1, self.cells).reshape(-1, *self.shape)


class _Permuted(nn.Module):
    def __init__(self, *order: int) -> None:
        super().__init__()
        self.order = order

    def forward(self, values: Tensor) -> Tensor:
        return values.permute(self.order)


def resnet(settings: object, shape: EncoderShape) -> nn.Module:
    _require_image("resnet", shape, 15)
    activation = ACTIVATIONS[shape.activation]
    layers: list[nn.Module] = []
    channels = shape.shape[0]
    for filters in (16, 32, 32):
        layers += [nn.Conv2d(channels, filters, 3, padding=1), nn.MaxPool2d(3, stride=2)]
        layers += [_ResidualBlock(filters, activation), _ResidualBlock(filters, activation)]
        channels = filters
    stages = nn.Sequential(*layers)
    for layer in stages.modules():
        if isinstance(layer, nn.Conv2d):
            initialize(layer, shape.initialization, RESIDUAL_GAIN)
    return StackEncoder(shape, stages, activation())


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


def _convolutions(shape: EncoderShape, stages: list[tuple[int, int, int]]) -> nn.Module:
    """`stages` holds filters, kernel and stride."""
    layers: list[nn.Module] = []
    channels = shape.shape[0]
    for filters, kernel, stride in stages:
        convolution = nn.Conv2d(channels, filters, kernel, stride)
        initialize(convolution, shape.initialization, HIDDEN_GAIN)
        layers += [convolution, ACTIVATIONS[shape.activation]()]
        channels = filters
    return StackEncoder(shape, *layers)


def _require_image(name: str, shape: EncoderShape, smallest_side: int) -> None:
    if len(shape.shape) != 3:
        raise TrainerConfigError(f"the encoder {name!r} reads only images.")
    if min(shape.shape[1:]) < smallest_side:
        advice = "Set padding: true" if name == "board" else "Use board or fully_connected"
        raise TrainerConfigError(
            f"the encoder {name!r} needs an image of at least {smallest_side} x {smallest_side}. {advice}."
        )
