"""The built-in heads and encoders."""

import attrs
from attrs.validators import ge, le

from sparring.config.settings.network import MOST_LAYERS
from sparring.hooks import hookimpl
from sparring.registry import Registry


@attrs.frozen(kw_only=True)
class HyperHeadSettings:
    """The keys of the head `hyper`: a linear layer whose weights are generated from the goal.

    Attributes:
        num_layers: The hidden layers of the network that generates the weights.
        layer_size: The width of those layers.
    """

    num_layers: int = attrs.field(default=1, validator=[ge(0), le(MOST_LAYERS)])
    layer_size: int = attrs.field(default=32, validator=ge(1))


@attrs.frozen(kw_only=True)
class MLPSettings:
    """The keys of the encoder `mlp`.

    Attributes:
        num_layers: How many dense layers it has. Each is `hidden_units` wide.
    """

    num_layers: int = attrs.field(default=1, validator=[ge(1), le(MOST_LAYERS)])


@attrs.frozen(kw_only=True)
class AttentionSettings:
    """The keys of the encoder `attention`, which reads entity lists.

    Attributes:
        embedding_size: The width of each entity's token, and of the encoder's output.
        num_heads: How many heads the attention has.
    """

    embedding_size: int = attrs.field(default=128, validator=ge(1))
    num_heads: int = attrs.field(default=4, validator=ge(1))


@attrs.frozen(kw_only=True)
class BoardSettings:
    """The keys of the encoder `board`: convolutions without stride or pooling, for small images.

    Attributes:
        channels: The filters in each convolution.
        kernel_size: The side of each filter.
        num_layers: How many convolutions there are.
        padding: Whether the board keeps its size. Without padding, only windows that lie wholly
            on the board count.
        dense: Whether it ends in a dense layer, as the other image encoders do.
    """

    channels: int = attrs.field(default=32, validator=ge(1))
    kernel_size: int = attrs.field(default=3, validator=ge(1))
    num_layers: int = attrs.field(default=2, validator=[ge(1), le(MOST_LAYERS)])
    padding: bool = True
    dense: bool = True


@hookimpl
def sparring_register(registry: Registry) -> None:
    registry.head("linear", None, "sparring.nn.heads:linear_head")
    registry.head("hyper", HyperHeadSettings, "sparring.nn.heads:hyper_head")

    registry.encoder("flat", None, "sparring.nn.encoders:FlatEncoder")
    registry.encoder("mlp", MLPSettings, "sparring.nn.encoders:mlp_encoder")
    registry.encoder("attention", AttentionSettings, "sparring.nn.encoders:EntityEncoder")
    registry.encoder("board", BoardSettings, "sparring.nn.vision:board")
    for name in ("simple", "nature_cnn", "match3", "resnet", "fully_connected"):
        registry.encoder(name, None, f"sparring.nn.vision:{name}")
