"""Works out what the players of an OpenSpiel game see."""

import contextlib
import random
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import attrs
import numpy as np
from gymnasium import spaces

from sparring.builtin.environments import ObservationSettings, OpenSpielSettings
from sparring.envs.openspiel.lookup import silence_stderr
from sparring.envs.spaces.describe import check_overrides, describe
from sparring.errors import TrainerConfigError
from sparring.specs import BehaviorSpec

# The tensors that a game may offer, the preferred one first.
_TENSOR_NAMES = ("information_state", "observation")
# Game parameters that change the tensor and not the rules.
_VIEW_PARAMETERS = ("egocentric_obs_tensor", "egocentric")
# How many moves of a random game are looked at to learn about its tensors.
_SAMPLED_MOVES = 12


def choose_tensor(game_type: Any, settings: OpenSpielSettings) -> str:
    """Return the name of the tensor that the players see, or raise TrainerConfigError."""
    offered = [name for name in _TENSOR_NAMES if getattr(game_type, f"provides_{name}_tensor")]
    if not offered:
        raise TrainerConfigError(
            f"environment.id: {settings.id!r} has no tensor for a network to see."
        )
    if game_type.dynamics.name == "MEAN_FIELD":
        raise TrainerConfigError(
            f"environment.id: {settings.id!r} is a mean-field game, which is not supported."
        )
    if settings.tensor not in (None, *offered):
        raise TrainerConfigError(
            f"environment.tensor: {settings.id!r} has only the tensor {offered[0]!r}."
        )
    return settings.tensor or offered[0]


class TensorReader:
    """Reads one kind of tensor from the states of a game.

    OpenSpiel can return a tensor as a list, or write it into a shared buffer. The buffer is
    faster, but is used only if it holds the same numbers throughout a sampled opening.

    Attributes:
        name: `information_state` or `observation`.
        set_from: `set_from(state, player)` makes `tensor` that player's view of the state.
        tensor: A flat float32 array, which the next `set_from` may overwrite.
        differs_by_player: Whether players got different tensors anywhere in the sampled opening.
    """

    tensor: np.ndarray

    def __init__(self, game: Any, name: str) -> None:
        self.name = name
        self.set_from: Callable[[Any, int], None] = self._set_from_list
        self.differs_by_player = False

        buffer = _shared_buffer(game, name)
        for state in _sample_states(game):
            seen = set()
            for player in range(game.num_players()):
                self._set_from_list(state, player)
                seen.add(self.tensor.tobytes())
                if buffer is not None:
                    buffer.set_from(state, player)
                    if not np.array_equal(buffer.tensor, self.tensor):
                        buffer = None
            self.differs_by_player |= len(seen) > 1

        if buffer is not None:
            self.set_from = buffer.set_from
            self.tensor = buffer.tensor

    def _set_from_list(self, state: Any, player: int) -> None:
        values = getattr(state, self.name + "_tensor")(player)
        self.tensor = np.array(values, np.float32)


def _shared_buffer(game: Any, name: str) -> Any:
    """OpenSpiel's own observer for that tensor, or None if it has none that holds float32."""
    from open_spiel.python import observation

    observation_type = None if name == "observation" else observation.INFO_STATE_OBS_TYPE
    buffer = None
    with silence_stderr(), contextlib.suppress(RuntimeError):
        buffer = observation.make_observation(game, observation_type)

    tensor = getattr(buffer, "tensor", None)
    return buffer if getattr(tensor, "dtype", None) == np.float32 else None


def _sample_states(game: Any) -> Iterator[Any]:
    """Yield the state at each decision in the opening of one random game."""
    state = game.new_initial_state()
    rng = random.Random(0)
    for _ in range(_SAMPLED_MOVES):
        while state.is_chance_node():
            outcome, _ = rng.choice(state.chance_outcomes())
            state.apply_action(outcome)
        if state.is_terminal():
            return
        yield state

        if state.is_simultaneous_node():
            # A player without a legal action still needs an entry.
            options = [state.legal_actions(player) or [0] for player in range(game.num_players())]
            state.apply_actions([rng.choice(actions) for actions in options])
        else:
            state.apply_action(rng.choice(state.legal_actions()))


def describe_game(game: Any, reader: TensorReader, settings: OpenSpielSettings) -> BehaviorSpec:
    """Return the spec that all players of the game have."""
    shape = getattr(game, reader.name + "_tensor_shape")()
    if np.prod(shape) != reader.tensor.size:
        shape = [reader.tensor.size]
    parts: list[tuple[str, spaces.Space]] = []
    parts.append(("observation", spaces.Box(-np.inf, np.inf, tuple(shape))))

    seat_is_input = settings.seat
    if seat_is_input is None:
        seat_is_input = game.num_players() > 1 and not reader.differs_by_player
    if seat_is_input:
        parts.append(("seat", spaces.Discrete(game.num_players())))

    overrides = _with_default_layout(settings.observations, len(shape))
    spec = describe(spaces.Dict(parts), spaces.Discrete(game.num_distinct_actions()), overrides)
    check_overrides(overrides, [spec])

    native = dict(spec.native or {})
    native["openspiel"] = _native_entry(game, reader.name)
    return attrs.evolve(spec, native=native)


def _with_default_layout(
    overrides: Mapping[str, ObservationSettings], dimensions: int
) -> dict[str, ObservationSettings]:
    """A tensor of three dimensions has its channels first, unless the config says otherwise."""
    settings = overrides.get("observation", ObservationSettings())
    is_image = dimensions == 3 and settings.kind in (None, "image")
    if is_image and settings.layout is None:
        settings = attrs.evolve(settings, layout="channels_first")
    return {**overrides, "observation": settings}


def _native_entry(game: Any, tensor_name: str) -> dict[str, Any]:
    """What a trained agent must know to read the states of this game."""
    view = {key: value for key, value in game.get_parameters().items() if key in _VIEW_PARAMETERS}
    return {
        "game": str(game),
        "name": game.get_type().short_name,
        "players": game.num_players(),
        "tensor": tensor_name,
        "view": view,
    }
