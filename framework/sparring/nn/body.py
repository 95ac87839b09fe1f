"""From an agent's observations to features: encoders, dense layers, goal conditioning and memory."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import torch
from torch import Tensor, nn

from sparring.config import NetworkSettings
from sparring.errors import TrainerConfigError
from sparring.nn.encoders import EncoderShape
from sparring.nn.layers import ACTIVATIONS, HIDDEN_GAIN, MLP, HyperNetwork, is_building_graph
from sparring.nn.normalizer import ObservationInput
from sparring.nn.vision import SIMPLE_SMALLEST_SIDE
from sparring.specs import ObservationSpec

ENCODER_KEYS = {
    "vector": "vector_encoder",
    "image": "vis_encode_type",
    "entities": "entity_encoder",
}


class Features(NamedTuple):
    hidden: Tensor  # [rows, output_size]
    goal: Tensor | None  # [rows, goal_size]
    memory: Tensor | None  # [sequences, memory_size], after each sequence's last row.


class LSTMMemory(nn.Module):
    """An LSTM whose hidden and cell state travel as one vector."""

    def __init__(self, input_size: int, memory_size: int) -> None:
        super().__init__()
        self.output_size = width = memory_size // 2
        self.lstm = nn.LSTM(input_size, width, batch_first=True)
        with torch.no_grad():
            self.lstm.get_parameter("bias_hh_l0")[width : 2 * width] += (
                1  # The forget gate starts by remembering.
            )

    def forward(self, rows: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """`rows` holds sequences of equal length one after another, and `memory` the state before each."""
        if not is_building_graph() and len(rows) == len(memory):
            # Acting takes one step, for which the cell alone is several times faster.
            state = torch.lstm_cell(
                rows, memory.split(self.output_size, dim=-1), *self.lstm.all_weights[0]
            )
            return state[0], torch.cat(state, dim=-1)
        hidden, cell = memory.unsqueeze(0).split(self.output_size, dim=-1)
        sequences = rows.reshape(memory.shape[0], -1, rows.shape[-1])
        outputs, state = self.lstm(sequences, (hidden.contiguous(), cell.contiguous()))
        return outputs.reshape(-1, self.output_size), torch.cat(state, dim=-1).squeeze(0)


class Body(nn.Module):
    """The network that `network_settings` describes, up to its heads.

    `extra_size` further inputs, such as a critic's actions, join the encoded observations before the dense layers.
    """

    def __init__(
        self,
        observations: Sequence[ObservationSpec],
        settings: NetworkSettings,
        extra_size: int = 0,
    ) -> None:
        super().__init__()
        self.inputs = nn.ModuleList()
        self.encoders = nn.ModuleList()
        self.goals: list[int] = []  # Positions in `encoders`.
        self.goal_size = size = 0
        self.first_list = sum(spec.kind != "entities" for spec in observations)
        context_size = 0
        # Entity lists come last, since they are read in the context of all the rest.
        for index, spec in sorted(
            enumerate(observations), key=lambda item: item[1].kind == "entities"
        ):
            key = _encoder_key(spec, settings)
            encoder = _build_encoder(
                key, spec, settings, context_size if spec.kind == "entities" else 0
            )
            if spec.goal:
                self.goals.append(len(self.encoders))
                self.goal_size += encoder.output_size
            self.inputs.append(
                ObservationInput(spec, index, settings.normalize and key == "vector_encoder")
            )
            self.encoders.append(encoder)
            size += encoder.output_size
            context_size += 0 if spec.kind == "entities" else encoder.output_size

        width = settings.hidden_units
        conditioned = (
            bool(self.goals and settings.num_layers) and settings.goal_conditioning_type == "hyper"
        )
        layers = settings.num_layers - conditioned
        self.dense = MLP(
            size + extra_size, layers, width, settings.activation, settings.initialization
        )
        size = self.dense.output_size
        self.conditioned = (
            HyperNetwork(
                size,
                width,
                self.goal_size,
                gain=HIDDEN_GAIN,
                initialization=settings.initialization,
            )
            if conditioned
            else None
        )
        self.activation = ACTIVATIONS[settings.activation]()
        size = width if conditioned else size
        self.memory_size = settings.memory.memory_size if settings.memory else 0
        self.memory = LSTMMemory(size, self.memory_size) if self.memory_size else None
        self.output_size: int = size if self.memory is None else self.memory.output_size

    def forward(
        self, obs: Sequence[Tensor], memory: Tensor | None = None, extra: Tensor | None = None
    ) -> Features:
        """With memory, the rows are sequences of equal length, and `memory` is the state before each sequence."""
        encoded: list[Tensor] = []
        for position, (prepare, encode) in enumerate(zip(self.inputs, self.encoders, strict=True)):
            context = _join(encoded[: self.first_list]) if 0 < self.first_list <= position else None
            encoded.append(encode(prepare(obs), context))
        goal = _join([encoded[position] for position in self.goals]) if self.goals else None
        hidden = self.dense(_join(encoded if extra is None else [*encoded, extra]))
        if self.conditioned is not None:
            hidden = self.activation(self.conditioned(hidden, goal))
        if self.memory is not None:
            if memory is None:
                raise ValueError(
                    "This network has memory, so it needs the state before each sequence: batch.memory."
                )
            hidden, memory = self.memory(hidden, memory)
        return Features(hidden, goal, memory)


def network_notices(
    observations: Sequence[ObservationSpec], settings: NetworkSettings
) -> list[str]:
    """One line, starting with its key, for each setting that these observations leave without effect."""
    used = {_encoder_key(spec, settings) for spec in observations}
    defaults = attrs.fields_dict(NetworkSettings)
    notices = []
    for kind, key in ENCODER_KEYS.items():
        choice = getattr(settings, key)
        is_default = (
            choice.type == defaults[key].metadata["default"]
            and choice.settings == choice.component.settings()
        )
        if key not in used and not is_default:
            notices.append(f"{key}: has no effect, as no observation is of the kind {kind!r}.")
    if settings.normalize and "vector_encoder" not in used:
        notices.append(
            "normalize: has no effect, as it is for vectors. Images and entity lists take a `scale`."
        )
    if (
        any(spec.goal for spec in observations)
        and settings.goal_conditioning_type == "hyper"
        and not settings.num_layers
    ):
        notices.append(
            "goal_conditioning_type: has no effect, as num_layers is 0 and leaves no layer to generate."
        )
    return notices


def _encoder_key(spec: ObservationSpec, settings: NetworkSettings) -> str:
    """A board is too small for the default image encoder, and is read as a vector unless another is chosen."""
    too_small = spec.kind == "image" and min(spec.shape[1:]) < SIMPLE_SMALLEST_SIDE
    return ENCODER_KEYS[
        "vector" if too_small and settings.vis_encode_type.type == "simple" else spec.kind
    ]


def _build_encoder(
    key: str, spec: ObservationSpec, settings: NetworkSettings, context_size: int
) -> Any:
    shape = EncoderShape(
        spec.shape,
        settings.hidden_units,
        context_size,
        settings.activation,
        settings.initialization,
    )
    try:
        return getattr(settings, key).build(shape)
    except TrainerConfigError as error:
        where = (
            f"network_settings.{key}, for the observation {spec.name!r} of shape {list(spec.shape)}"
        )
        raise TrainerConfigError(f"{where}: {error}") from error


def _join(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim=-1)
