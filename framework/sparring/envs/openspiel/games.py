"""Loads an OpenSpiel game and works out what its players see."""

import contextlib
import difflib
import os
import random
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import attrs
import numpy as np
from gymnasium import spaces

from sparring.builtin.environments import ObservationSettings, OpenSpielSettings
from sparring.envs.base.construction import require
from sparring.envs.spaces.describe import check_overrides, describe
from sparring.errors import TrainerConfigError
from sparring.specs import BehaviorSpec

_NEEDED_BY = "The environment type openspiel"
# Game parameters that change the tensor and not the rules.
_VIEW_PARAMETERS = ("egocentric_obs_tensor", "egocentric")


class Observer:
    """`set_from(state, player)` fills `tensor`, through OpenSpiel's shared buffer where that holds the same numbers."""

    def __init__(self, game: Any, name: str) -> None:
        from open_spiel.python import observation

        def listed(state: Any, player: int) -> None:
            self.tensor = np.array(getattr(state, name + "_tensor")(player), np.float32)

        self.set_from = listed
        self.shows_seat = False  # Whether players ever get different tensors.
        fast = None
        with _quiet(), contextlib.suppress(RuntimeError):
            fast = observation.make_observation(
                game, observation.INFO_STATE_OBS_TYPE if name != "observation" else None
            )
        same = getattr(getattr(fast, "tensor", None), "dtype", None) == np.float32
        for state in _sample_states(game):
            seen = set()
            for player in range(game.num_players()):
                listed(state, player)
                seen.add(self.tensor.tobytes())
                if fast is not None and same:
                    fast.set_from(state, player)
                    same = np.array_equal(fast.tensor, self.tensor)
            self.shows_seat |= len(seen) > 1
        self.size = self.tensor.size
        if fast is not None and same:
            self.set_from = fast.set_from
            self.tensor = fast.tensor


def _sample_states(game: Any) -> Iterator[Any]:
    """The decisions in the opening of one random game."""
    state = game.new_initial_state()
    rng = random.Random(0)
    for _ in range(12):
        while state.is_chance_node():
            state.apply_action(rng.choice(state.chance_outcomes())[0])
        if state.is_terminal():
            return
        yield state
        if state.is_simultaneous_node():
            state.apply_actions(
                [rng.choice(state.legal_actions(p) or [0]) for p in range(game.num_players())]
            )
        else:
            state.apply_action(rng.choice(state.legal_actions()))


def tensor_name(kind: Any, settings: OpenSpielSettings) -> str:
    offered = [
        name
        for name in ("information_state", "observation")
        if getattr(kind, f"provides_{name}_tensor")
    ]
    if kind.dynamics.name == "MEAN_FIELD" or not offered:
        reason = (
            "is a mean-field game, which is not supported"
            if offered
            else "has no tensor for a network to see"
        )
        raise TrainerConfigError(f"environment.id: {settings.id!r} {reason}.")
    if settings.tensor not in (None, *offered):
        raise TrainerConfigError(
            f"environment.tensor: {settings.id!r} has only the tensor {offered[0]!r}."
        )
    return settings.tensor or offered[0]


def describe_game(
    game: Any, tensor: str, observer: Observer, settings: OpenSpielSettings
) -> BehaviorSpec:
    shape = getattr(game, tensor + "_tensor_shape")()
    shape = shape if np.prod(shape) == observer.size else [observer.size]
    parts: list[tuple[str, spaces.Space]] = [
        ("observation", spaces.Box(-np.inf, np.inf, tuple(shape)))
    ]
    if (
        game.num_players() > 1 and not observer.shows_seat
        if settings.seat is None
        else settings.seat
    ):
        parts.append(("seat", spaces.Discrete(game.num_players())))
    given = settings.observations.get("observation", ObservationSettings())
    if len(shape) == 3 and given.layout is None and given.kind in (None, "image"):
        given = attrs.evolve(given, layout="channels_first")
    overrides = {**settings.observations, "observation": given}
    spec = describe(spaces.Dict(parts), spaces.Discrete(game.num_distinct_actions()), overrides)
    check_overrides(overrides, [spec])
    view = {key: value for key, value in game.get_parameters().items() if key in _VIEW_PARAMETERS}
    about = {
        "game": str(game),
        "name": game.get_type().short_name,
        "players": game.num_players(),
        "tensor": tensor,
        "view": view,
    }
    return attrs.evolve(spec, native={**(spec.native or {}), "openspiel": about})


def load_game(name: str, args: Mapping[str, Any], factory: Callable[..., Any] | None) -> Any:
    """A game from a game string and further parameters, or from the factory that `name` stands for."""
    pyspiel = require("pyspiel", _NEEDED_BY, "sparring[games]")
    short = name.partition("(")[0].strip()
    if short.startswith("python_"):
        require(
            "open_spiel.python.games", _NEEDED_BY, "sparring[games]"
        )  # Importing it registers these games.
    if factory is None and short not in pyspiel.registered_names():
        close = difflib.get_close_matches(short, pyspiel.registered_names(), n=1)
        hint = f"Did you mean {close[0]!r}?" if close else "pyspiel.registered_names() lists them."
        raise TrainerConfigError(f"environment.id: OpenSpiel has no game {short!r}. {hint}")
    try:
        with _quiet():
            if factory is not None:
                game = factory(**args)
            else:
                parameters = pyspiel.game_parameters_from_string(name)
                game = pyspiel.load_game(parameters.pop("name"), {**parameters, **args})
            game.new_initial_state()
    except (RuntimeError, TypeError, ValueError, AttributeError) as error:
        given = f" with the args {dict(args)}" if args else ""
        raise TrainerConfigError(
            f"environment: cannot make {name!r}{given}. {str(error).strip()}"
        ) from error
    return game


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """OpenSpiel's C++ prints each error before it raises it."""
    saved = os.dup(2)
    sink = os.open(os.devnull, os.O_WRONLY)
    os.dup2(sink, 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(sink)
