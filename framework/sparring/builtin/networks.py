"""The built-in heads and encoders."""

import attrs
from attrs.validators import ge

from sparring.hooks import hookimpl
from sparring.registry import Registry


@attrs.frozen(kw_only=True)
class HyperHeadSettings:
    num_layers: int = attrs.field(
        default=1, validator=ge(0)
    )  # Of the network that generates the weights.
    layer_size: int = attrs.field(default=32, validator=ge(1))


@attrs.frozen(kw_only=True)
class MLPSettings:
    num_layers: int = attrs.field(default=1, validator=ge(1))


@attrs.frozen(kw_only=True)
class AttentionSettings:
    embedding_size: int = attrs.field(default=128, validator=ge(1))
    num_heads: int = attrs.field(default=4, validator=ge(1))


@attrs.frozen(kw_only=True)
class BoardSettings:
    channels: int = attrs.field(default=32, validator=ge(1))
    kernel_size: int = attrs.field(default=3, validator=ge(1))
    num_layers: int = attrs.field(default=2, validator=ge(1))
    padding: bool = (
        True  # Keeps the board's size. Without it, only windows that lie wholly on the board count.
    )
    dense: bool = True  # Ends in a dense layer, as the other image encoders do.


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
