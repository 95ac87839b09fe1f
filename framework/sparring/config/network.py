"""The `network_settings` section."""

from typing import Literal

import attrs
from attrs.validators import ge

from sparring.config.choice import Choice, choice_field

Activation = Literal["swish", "relu", "leaky_relu", "tanh", "elu", "gelu"]
Initialization = Literal["kaiming", "orthogonal", "xavier", "uniform"]


@attrs.frozen(kw_only=True)
class MemorySettings:
    sequence_length: int = attrs.field(default=64, validator=ge(1))
    memory_size: int = attrs.field(
        default=128, validator=ge(2)
    )  # Hidden plus cell state, so it must be even.

    def __attrs_post_init__(self) -> None:
        if self.memory_size % 2:
            raise ValueError(
                f"memory_size holds the hidden and the cell state, so it must be even, not {self.memory_size}"
            )


@attrs.frozen(kw_only=True)
class NetworkSettings:
    normalize: bool = False
    hidden_units: int = attrs.field(default=128, validator=ge(1))
    num_layers: int = attrs.field(default=2, validator=ge(0))
    vis_encode_type: Choice = choice_field("encoder", "simple")
    memory: MemorySettings | None = None
    goal_conditioning_type: Literal["hyper", "none"] = "hyper"
    deterministic: bool = False
    activation: Activation = "swish"
    initialization: Initialization = "kaiming"
    vector_encoder: Choice = choice_field("encoder", "flat")
    entity_encoder: Choice = choice_field("encoder", "attention")
    value_head: Choice = choice_field("head", "linear")
    policy_head: Choice = choice_field("head", "linear")
