"""OpenSpiel games, with chance, simultaneous moves and hidden information."""

import contextlib
import difflib
import itertools
import os
import random
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from gymnasium import spaces

from sparring.builtin.environments import ObservationSettings, OpenSpielSettings
from sparring.envs.arenas import Arenas
from sparring.envs.leaves import convert
from sparring.envs.making import import_callable, require
from sparring.envs.protocol import TERMINATED, EnvContext
from sparring.envs.roster import assign_roles
from sparring.envs.rows import Rows, Slots
from sparring.envs.spaces import check_overrides, describe
from sparring.errors import EnvError, TrainerConfigError
from sparring.specs import BehaviorSpec, Observations

if TYPE_CHECKING:
    from sparring.config import Sampler

_NEEDED_BY = "The environment type openspiel"
_CHANCE, _SIMULTANEOUS, _TERMINAL = -1, -2, -4  # What `current_player` gives in place of a player.


class _TensorRows(Rows):
    """Takes a tensor's bytes and the list of legal actions, and leaves all array work to the batch."""

    def __init__(self, spec: BehaviorSpec, slots: Slots) -> None:
        self.spec, self.slots = spec, slots
        assert spec.native is not None
        self._leaf = spec.native["observations"][0]
        self._seats = np.eye(len(slots.roles), dtype=np.float32)
        self.clear()

    def add(self, slot: int, observation: Any, mask: Any, reward: float, group_reward: float, status: int) -> None:
        self._tensors += observation.tobytes()
        self._legal.append(mask)
        self._numbers += (slot, reward, group_reward, status)
        self.count += 1

    def clear(self) -> None:
        self._tensors, self._numbers, self.count = bytearray(), [], 0
        self._legal: list[list[int]] = []

    def _arrays(self, slot: np.ndarray) -> tuple[Observations, np.ndarray | None]:
        tensors = np.frombuffer(self._tensors, np.float32).reshape(self.count, *self._leaf["shape"])
        tensors = convert(self._leaf, tensors) if "axes" in self._leaf else tensors
        obs: Observations = (tensors.reshape(self.count, *self.spec.observations[0].shape),)
        if len(self.spec.observations) > 1:
            obs += (self._seats[slot % len(self._seats)],)
        if self._legal[0] is None:
            return obs, None
        mask = np.zeros((self.count, self.spec.actions.choices), bool)
        rows = np.arange(self.count).repeat(list(map(len, self._legal)))
        mask[rows, np.fromiter(itertools.chain.from_iterable(self._legal), np.int64, len(rows))] = True
        return obs, mask


class OpenSpielEnv(Arenas):
    _rows = _TensorRows

    def __init__(self, settings: OpenSpielSettings, context: EnvContext) -> None:
        self.game = game = load_game(settings.id, settings.args)
        kind = game.get_type()
        tensor = _tensor_name(kind, settings)
        self._observer = _Observer(game, tensor)
        spec = _describe(game, tensor, self._observer, settings)
        shapes = {f"player_{player}": None for player in range(game.num_players())}
        roles = assign_roles(shapes, settings.agents, rivals=kind.utility.name != "IDENTICAL")
        specs = {role.behavior: spec for role in roles}
        super().__init__(roles, specs, context.copies or settings.copies, settings.group_reward)
        self._pays_early = kind.reward_model.name != "TERMINAL"
        self._simultaneous = kind.dynamics.name == "SIMULTANEOUS"
        self._states: list[Any] = [None] * self.copies
        self._luck: list[int | None] = [None] * self.copies  # Each episode's generator, once it has needed one.

    def set_parameters(self, values: Mapping[str, "Sampler"]) -> None:
        if values:
            raise TrainerConfigError(
                f"environment_parameters.{next(iter(values))}: an OpenSpiel game cannot change during a run. "
                "Set its parameters under environment.args."
            )

    def native_view(self, slot: int) -> Any:
        """A copy of the state; at a simultaneous move, that and the player."""
        arena, player = divmod(int(slot), self._size)
        state = self._states[arena].clone()
        return (state, player) if state.is_simultaneous_node() else state

    def render(self, arena: int) -> str:
        return str(self._states[arena])

    def close(self) -> None:
        self._states = [None] * self.copies

    def _begin(self, arena: int) -> None:
        self._states[arena] = state = self.game.new_initial_state()
        self._luck[arena] = None
        self._advance(arena, state)

    def _play(self, slots: list[int], actions: list[Any]) -> None:
        size, states, advance = self._size, self._states, self._advance
        moves = zip(slots, actions, strict=True)
        if not self._simultaneous:
            for slot, action in moves:
                state = states[slot // size]
                state.apply_action(action)
                advance(slot // size, state)
            return
        for arena, own in itertools.groupby(moves, lambda move: move[0] // size):
            state, chosen = states[arena], {slot % size: action for slot, action in own}
            if state.is_simultaneous_node():  # OpenSpiel ignores the entry of a player without a legal action.
                state.apply_actions([chosen.get(player, 0) for player in range(size)])
            else:
                state.apply_action(*chosen.values())
            advance(arena, state)

    def _advance(self, arena: int, state: Any) -> None:
        player, first, observer = state.current_player(), arena * self._size, self._observer
        while player == _CHANCE:
            state.apply_action(self._roll(arena, state.chance_outcomes()))
            player = state.current_player()
        if self._pays_early or player == _TERMINAL:
            self._pay(
                arena, {index: total - self._returns[first + index] for index, total in enumerate(state.returns())}
            )
        if player >= 0:
            observer.set_from(state, player)
            self._ask(first + player, observer.tensor, state.legal_actions())
        elif player == _TERMINAL:
            for player in range(self._size):
                observer.set_from(state, player)
                self._end(first + player, observer.tensor, TERMINATED)
            self._finish(arena)
        else:
            legal = {player: actions for player in range(self._size) if (actions := state.legal_actions(player))}
            if not legal:
                raise EnvError(f"No player has a legal action in copy {arena} of the game, though it is not over.")
            for player, actions in legal.items():
                observer.set_from(state, player)
                self._ask(first + player, observer.tensor, actions)

    def _roll(self, arena: int, outcomes: list[tuple[int, float]]) -> int:
        """Draw with Knuth's 64-bit congruential generator: seeding a library's costs as much as a hand of poker."""
        luck = self._luck[arena]
        luck = self._episode_seed(arena) if luck is None else luck
        self._luck[arena] = luck = (luck * 6364136223846793005 + 1442695040888963407) % 2**64
        point = luck / 2**64
        for action, probability in outcomes:
            point -= probability
            if point < 0:
                return action
        return max(outcomes, key=lambda outcome: outcome[1])[0]  # Rounding left the sum short of 1.


class _Observer:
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
            self.set_from, self.tensor = fast.set_from, fast.tensor


def _sample_states(game: Any) -> Iterator[Any]:
    """The decisions in the opening of one random game."""
    state, rng = game.new_initial_state(), random.Random(0)
    for _ in range(12):
        while state.is_chance_node():
            state.apply_action(rng.choice(state.chance_outcomes())[0])
        if state.is_terminal():
            return
        yield state
        if state.is_simultaneous_node():
            state.apply_actions([rng.choice(state.legal_actions(p) or [0]) for p in range(game.num_players())])
        else:
            state.apply_action(rng.choice(state.legal_actions()))


def _tensor_name(kind: Any, settings: OpenSpielSettings) -> str:
    offered = [name for name in ("information_state", "observation") if getattr(kind, f"provides_{name}_tensor")]
    if kind.dynamics.name == "MEAN_FIELD" or not offered:
        reason = "is a mean-field game, which is not supported" if offered else "has no tensor for a network to see"
        raise TrainerConfigError(f"environment.id: {settings.id!r} {reason}.")
    if settings.tensor not in (None, *offered):
        raise TrainerConfigError(f"environment.tensor: {settings.id!r} has only the tensor {offered[0]!r}.")
    return settings.tensor or offered[0]


def _describe(game: Any, tensor: str, observer: _Observer, settings: OpenSpielSettings) -> BehaviorSpec:
    shape = getattr(game, tensor + "_tensor_shape")()
    shape = shape if np.prod(shape) == observer.size else [observer.size]
    parts: list[tuple[str, spaces.Space]] = [("observation", spaces.Box(-np.inf, np.inf, tuple(shape)))]
    if game.num_players() > 1 and not observer.shows_seat if settings.seat is None else settings.seat:
        parts.append(("seat", spaces.Discrete(game.num_players())))
    given = settings.observations.get("observation", ObservationSettings())
    if len(shape) == 3 and given.layout is None and given.kind in (None, "image"):
        given = attrs.evolve(given, layout="channels_first")
    overrides = {**settings.observations, "observation": given}
    spec = describe(spaces.Dict(parts), spaces.Discrete(game.num_distinct_actions()), overrides)
    check_overrides(overrides, [spec])
    about = {"game": str(game), "players": game.num_players(), "tensor": tensor}
    return attrs.evolve(spec, native={**(spec.native or {}), "openspiel": about})


def load_game(name: str, args: Mapping[str, Any]) -> Any:
    """A game from a game string and further parameters, or from "package.module:factory"."""
    pyspiel = require("pyspiel", _NEEDED_BY, "sparring[games]")
    short = name.partition("(")[0].strip()
    if short.startswith("python_"):
        require("open_spiel.python.games", _NEEDED_BY, "sparring[games]")  # Importing it registers these games.
    if ":" not in short and short not in pyspiel.registered_names():
        close = difflib.get_close_matches(short, pyspiel.registered_names(), n=1)
        hint = f"Did you mean {close[0]!r}?" if close else "pyspiel.registered_names() lists them."
        raise TrainerConfigError(f"environment.id: OpenSpiel has no game {short!r}. {hint}")
    try:
        with _quiet():
            if ":" in short:
                game = import_callable(name, "environment.id")(**args)
            else:
                parameters = pyspiel.game_parameters_from_string(name)
                game = pyspiel.load_game(parameters.pop("name"), {**parameters, **args})
            game.new_initial_state()
    except (RuntimeError, TypeError, ValueError, AttributeError) as error:
        given = f" with the args {dict(args)}" if args else ""
        raise TrainerConfigError(f"environment: cannot make {name!r}{given}. {str(error).strip()}") from error
    return game


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """OpenSpiel's C++ prints each error before it raises it."""
    saved, sink = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(sink, 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(sink)
