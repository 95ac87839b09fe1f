"""The `network_settings` section."""

from typing import Any, Literal

import attrs
from attrs.validators import ge, gt, le, optional

from sparring.config.settings.choice import Choice, choice_field

Activation = Literal["swish", "relu", "leaky_relu", "tanh", "elu", "gelu"]
Initialization = Literal["kaiming", "orthogonal", "xavier", "uniform"]

# This one flattens observations that vary by less than 1e-4. Stored policies depend on it.
EARLIER_EPSILON = 1e-8
# Each layer takes time to build, however narrow it is.
MOST_LAYERS = 10_000


@attrs.frozen(kw_only=True)
class MemorySettings:
    """The LSTM that follows a network's dense layers.

    Attributes:
        sequence_length: How many of an agent's decisions a gradient reaches back. At most the
            trainer's `batch_size`.
        memory_size: The hidden and the cell state together, so the LSTM is half as wide.
    """

    sequence_length: int = attrs.field(default=64, validator=ge(1))
    memory_size: int = attrs.field(default=128, validator=ge(2))

    def __attrs_post_init__(self) -> None:
        if self.memory_size % 2:
            raise ValueError(
                "memory_size holds the hidden and the cell state, "
                f"so it must be even, not {self.memory_size}"
            )


def _check_widths(_: Any, field: Any, widths: tuple[int, ...] | None) -> None:
    if widths and min(widths) < 1:
        raise ValueError(
            f"'{field.name}' must list a width of at least 1 for each layer, as in [64, 64], "
            f"not {min(widths)}"
        )


@attrs.frozen(kw_only=True)
class NetworkSettings:
    """The shape of a network.

    Each observation goes through an encoder. The results are joined, and pass dense layers, then
    an LSTM if there is memory, then a head.

    Attributes:
        normalize: Whether vector observations are standardised by their running mean and deviation.
        normalize_epsilon: What is added to each variance before that. Unset, it is 1e-16 in a new
            run, and a run that goes on from a checkpoint keeps that checkpoint's.
        hidden_units: The width of the dense layers, and the size of an encoded image.
        num_layers: How many dense layers there are, up to 10,000.
        hidden_layers: The width of each dense layer, in place of `num_layers` layers of
            `hidden_units`. The encoders still take their size from `hidden_units`.
        critic_layers: The width of each dense layer of a critic. None follows the policy.
        layer_norm: Whether each dense layer's output is normalised before its activation. The
            layers of encoders and heads are not.
        vis_encode_type: The encoder for images.
        memory: The LSTM's `memory_size` and `sequence_length`. None is no LSTM.
        goal_conditioning_type: With `hyper`, a goal also generates the weights of the last dense
            layer. With `none`, it is only an input like the rest.
        deterministic: Whether the policy takes the likeliest action, in training too.
        activation: The function after the dense layers and in the encoders.
        initialization: How the weights of the dense layers and convolutions are drawn. Heads and
            attention have their own.
        vector_encoder: The encoder for vectors.
        entity_encoder: The encoder for entity lists.
        value_head: The head that gives values.
        policy_head: The head that gives the parameters of the action distribution.
    """

    normalize: bool = False
    normalize_epsilon: float | None = attrs.field(
        default=None,
        validator=optional(gt(0)),
        metadata={"new_runs": 1e-16, "earlier_runs": EARLIER_EPSILON},
    )
    hidden_units: int = attrs.field(default=128, validator=ge(1))
    num_layers: int = attrs.field(default=2, validator=[ge(0), le(MOST_LAYERS)])
    hidden_layers: tuple[int, ...] | None = attrs.field(default=None, validator=_check_widths)
    critic_layers: tuple[int, ...] | None = attrs.field(default=None, validator=_check_widths)
    layer_norm: bool = False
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

    def __attrs_post_init__(self) -> None:
        widths = (*dense_widths(self), *(self.critic_layers or ()))
        if self.layer_norm and 1 in widths:
            raise ValueError(
                "layer_norm would make a layer of width 1 give a constant. Widen that layer"
            )


def dense_widths(settings: NetworkSettings) -> tuple[int, ...]:
    """The width of each dense layer of a body, whichever keys give them."""
    if settings.hidden_layers is not None:
        return settings.hidden_layers
    return (settings.hidden_units,) * settings.num_layers
