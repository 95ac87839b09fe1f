"""From an agent's observations to features: encoders, dense layers, goals and memory."""

import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import torch
from torch import Tensor, nn

from sparring.config import NetworkSettings
from sparring.config.settings.network import EARLIER_EPSILON, dense_widths
from sparring.errors import TrainerConfigError
from sparring.nn.encoders import EncoderShape
from sparring.nn.layers import ACTIVATIONS, HIDDEN_GAIN, MLP, HyperNetwork
from sparring.nn.memory import LSTMMemory
from sparring.nn.normalizer import ObservationInput
from sparring.nn.precision import MixedPrecision
from sparring.nn.vision import is_board, laid_out_for
from sparring.specs import ObservationSpec

# For each kind of observation, the key of `network_settings` that chooses its encoder.
ENCODER_KEYS = {
    "vector": "vector_encoder",
    "image": "vis_encode_type",
    "entities": "entity_encoder",
}
# The encoders that take no size from `hidden_units`.
UNSIZED_ENCODERS = {"flat", "attention"}


class Features(NamedTuple):
    """What a `Body` makes of its observations.

    Attributes:
        hidden: `[rows, output_size]`. The input for a head.
        goal: `[rows, goal_size]`. The encoded goals, or None if no observation is a goal.
        memory: `[sequences, memory_size]`. The state after each sequence's last row. A body without
            memory hands back what it was given, which is usually None.
    """

    hidden: Tensor
    goal: Tensor | None
    memory: Tensor | None


class Body(nn.Module):
    """The network that `network_settings` describes, up to its heads.

    Each observation is scaled, perhaps normalised, and encoded. The results are joined and pass
    through the dense layers, and then through an LSTM if there is memory. With a goal and
    `goal_conditioning_type: hyper`, the goal generates the weights of the last dense layer.

    Args:
        observations: What the agent sees.
        settings: The behavior's `network_settings`. A body does not read `critic_layers`, so a
            critic gives its own widths as `hidden_layers`.
        extra_size: How many further inputs, such as a critic's actions, join the encoded
            observations before the dense layers.

    Attributes:
        output_size: The width of `Features.hidden`.
        goal_size: The width of `Features.goal`, or 0 without a goal.
        memory_size: The width of `Features.memory`, or 0 without memory.

    Raises:
        TrainerConfigError: The chosen encoder cannot read an observation of its shape.
    """

    _precision = MixedPrecision()  # float32, for a body that an earlier release pickled.

    def __init__(
        self,
        observations: Sequence[ObservationSpec],
        settings: NetworkSettings,
        extra_size: int = 0,
    ) -> None:
        super().__init__()
        self._precision = MixedPrecision()
        self.inputs = nn.ModuleList()
        self.encoders = nn.ModuleList()
        self.goals: list[int] = []  # The positions of the goals in `encoders`.
        self.goal_size = 0
        # The position of the first entity list in `encoders`, where all other kinds come first.
        self.first_list = sum(spec.kind != "entities" for spec in observations)
        size = self._add_encoders(observations, settings) + extra_size

        widths = dense_widths(settings)
        initialization = settings.initialization
        is_conditioned = _wants_conditioning(observations, settings) and bool(widths)
        plain = widths[:-1] if is_conditioned else widths
        self.dense = MLP(
            size, len(plain), plain, settings.activation, initialization, settings.layer_norm
        )
        size = self.dense.output_size

        self.conditioned: HyperNetwork | None = None
        self.conditioned_norm: nn.Module = nn.Identity()
        if is_conditioned:
            self.conditioned = HyperNetwork(
                size, widths[-1], self.goal_size, gain=HIDDEN_GAIN, initialization=initialization
            )
            size = widths[-1]
            if settings.layer_norm:
                self.conditioned_norm = nn.LayerNorm(size)
        self.activation = ACTIVATIONS[settings.activation]()

        self.memory_size = settings.memory.memory_size if settings.memory else 0
        self.memory: LSTMMemory | None = None
        if self.memory_size:
            self.memory = LSTMMemory(size, self.memory_size)
            size = self.memory.output_size
        self.output_size: int = size

    def forward(
        self, obs: Sequence[Tensor], memory: Tensor | None = None, extra: Tensor | None = None
    ) -> Features:
        """Compute the features of some rows.

        Args:
            obs: One tensor `[rows, *shape]` for each observation, in the dtype that it is stored
                in. With memory, the rows are sequences of equal length, one after another.
            memory: `[sequences, memory_size]`. The state before each sequence.
            extra: `[rows, extra_size]`. The further inputs, if the body was built for any.

        Returns:
            The features, the encoded goals and the next memory.

        Raises:
            ValueError: The body has memory, and `memory` is None.
        """
        encoded: list[Tensor] = []
        for position, (prepare, encode) in enumerate(zip(self.inputs, self.encoders, strict=True)):
            has_context = 0 < self.first_list <= position
            context = _join(encoded[: self.first_list]) if has_context else None
            inputs = prepare(laid_out_for(encode, obs, prepare))
            encoded.append(self._precision(encode, inputs, context))

        goal = None
        if self.goals:
            goal = _join([encoded[position] for position in self.goals])
        if extra is not None:
            encoded.append(extra)

        hidden = self._precision(self.dense, _join(encoded))
        if self.conditioned is not None:
            hidden = self.conditioned(hidden, goal)
            hidden = self.activation(self.conditioned_norm(hidden))
        if self.memory is not None:
            if memory is None:
                raise ValueError(
                    "This network has memory, so it needs the state before each sequence: "
                    "batch.memory."
                )
            hidden, memory = self.memory(hidden, memory)
        return Features(hidden, goal, memory)

    def _add_encoders(
        self, observations: Sequence[ObservationSpec], settings: NetworkSettings
    ) -> int:
        """Add an input and an encoder for each observation, and return their total width."""
        total_size = 0
        context_size = 0
        epsilon = settings.normalize_epsilon or EARLIER_EPSILON
        # Entity lists come last, since they are read in the context of all the rest.
        lists_last = sorted(enumerate(observations), key=lambda item: item[1].kind == "entities")
        for index, spec in lists_last:
            key = _encoder_key(spec, settings)
            if spec.kind == "entities":
                encoder = _build_encoder(key, spec, settings, context_size)
            else:
                encoder = _build_encoder(key, spec, settings, context_size=0)
                context_size += encoder.output_size
            total_size += encoder.output_size

            if spec.goal:
                self.goals.append(len(self.encoders))
                self.goal_size += encoder.output_size
            normalize = settings.normalize and key == "vector_encoder"
            self.inputs.append(ObservationInput(spec, index, normalize, epsilon))
            self.encoders.append(encoder)
        return total_size


def network_notices(
    observations: Sequence[ObservationSpec], settings: NetworkSettings
) -> list[str]:
    """One line for each setting that has no effect with these observations, led by its key."""
    used_keys = {_encoder_key(spec, settings) for spec in observations}
    notices = []
    for kind, key in ENCODER_KEYS.items():
        if key not in used_keys and not _is_default_encoder(key, settings):
            notices.append(f"{key}: has no effect, as no observation is of the kind {kind!r}.")
    if settings.normalize and "vector_encoder" not in used_keys:
        notices.append(
            "normalize: has no effect, as it is for vectors. "
            "Images and entity lists take a `scale`."
        )

    if not dense_widths(settings) and not settings.critic_layers:
        cause = "num_layers is 0" if settings.hidden_layers is None else "hidden_layers is empty"
        if _wants_conditioning(observations, settings):
            notices.append(
                f"goal_conditioning_type: has no effect, as {cause} and leaves no layer to "
                "generate."
            )
        if settings.layer_norm:
            notices.append(f"layer_norm: has no effect on the policy, as {cause}.")

    used_encoders = {getattr(settings, key).type for key in used_keys}
    if _overrules_hidden_units(settings) and used_encoders <= UNSIZED_ENCODERS:
        notices.append(
            "hidden_units: has no effect, as hidden_layers gives the widths "
            "and no encoder in use takes a size from it."
        )
    return notices


def _overrules_hidden_units(settings: NetworkSettings) -> bool:
    """Whether `hidden_units` was changed, and `hidden_layers` gives other widths."""
    # A critic without dense layers may size its other parts by `hidden_units`.
    if not settings.hidden_layers or settings.critic_layers == ():
        return False
    is_default = settings.hidden_units == attrs.fields(NetworkSettings).hidden_units.default
    return not is_default and set(settings.hidden_layers) != {settings.hidden_units}


def _wants_conditioning(observations: Sequence[ObservationSpec], settings: NetworkSettings) -> bool:
    """Whether there is a goal, and the settings ask that it generate a layer's weights."""
    has_goal = any(spec.goal for spec in observations)
    return has_goal and settings.goal_conditioning_type == "hyper"


def _is_default_encoder(key: str, settings: NetworkSettings) -> bool:
    choice = getattr(settings, key)
    default_type = attrs.fields_dict(NetworkSettings)[key].metadata["default"]
    return choice.type == default_type and choice.settings == choice.component.settings()


def _encoder_key(spec: ObservationSpec, settings: NetworkSettings) -> str:
    """The key of `network_settings` that chooses this observation's encoder."""
    # Unless another encoder than the default is chosen, a board is a vector.
    if is_board(spec) and settings.vis_encode_type.type == "simple":
        return ENCODER_KEYS["vector"]
    return ENCODER_KEYS[spec.kind]


def _build_encoder(
    key: str, spec: ObservationSpec, settings: NetworkSettings, context_size: int
) -> Any:
    shape = EncoderShape(
        shape=spec.shape,
        hidden_units=settings.hidden_units,
        context_size=context_size,
        activation=settings.activation,
        initialization=settings.initialization,
    )
    try:
        encoder = getattr(settings, key).build(shape)
        if not isinstance(getattr(encoder, "output_size", None), numbers.Integral):
            raise TrainerConfigError(
                f"{type(encoder).__name__} must set `output_size` to the width of what it returns."
            )
        return encoder
    except TrainerConfigError as error:
        raise TrainerConfigError(
            f"network_settings.{key}, for the observation {spec.name!r} "
            f"of shape {list(spec.shape)}: {error}"
        ) from error


def _join(parts: list[Tensor]) -> Tensor:
    """Concatenate features. A single part is not copied."""
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim=-1)
