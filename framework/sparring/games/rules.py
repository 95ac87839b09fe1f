"""Starts games of a plain class, and holds each of their answers to the contract."""

import copy
import inspect
import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any, NoReturn, TypeVar

import numpy as np

from sparring.errors import EnvError, TrainerConfigError
from sparring.games.copying import copier_for
from sparring.games.faults import brief, describe_crash, describe_moves, describe_position
from sparring.games.simulator import Symmetry
from sparring.importing import import_callable

T = TypeVar("T")

MOST_PLAYERS = 64
MOST_ACTIONS = 65_536
MOST_SYMMETRIES = 64

# What a game must have, and how the message on a missing one explains it.
REQUIRED = {
    "num_players": "num_players, a whole number",
    "num_actions": "num_actions, the number of different moves in the whole game",
    "perfect_information": "perfect_information, which is True if nothing is hidden from a player",
    "player": "player, the number of whoever is to move",
    "legal_actions": "legal_actions(self), which returns a sequence of ints",
    "play": "play(self, action, rng), which makes a move in place",
    "returns": "returns(self), which is None until the end, and then a number for each player",
    "observe": "observe(self, player), which returns an array",
}
# The arguments that each method is called with.
_METHODS = {
    "legal_actions": (),
    "play": ("action", "rng"),
    "returns": (),
    "observe": ("player",),
    "copy": (),
    "action_name": ("action",),
    "symmetries": ("observation", "actions"),
    "picture": (),
}
# `text` and `picture` show one player's view if their argument has such a name. The name must say
# so, since a picture that takes a size or a scale would show all the cards.
_SEAT_ARGUMENTS = ("player", "seat")


def find_game_class(game_id: str) -> Callable[..., Any]:
    """Import the class that `module:Class` names, or raise TrainerConfigError."""
    module, _, name = game_id.partition(":")
    if not name or module.endswith(".py") or "/" in module:
        raise TrainerConfigError(
            f"environment.id: a game is named as module:Class, not as {game_id!r}. For the class "
            "Nim in games/nim.py below the working directory, write games.nim:Nim."
        )
    return import_callable(game_id, "environment.id")


def is_game_class(source: Any) -> bool:
    """Whether something is a class that means to be a plain game."""
    is_env = hasattr(source, "step")
    return isinstance(source, type) and hasattr(source, "legal_actions") and not is_env


class Rules:
    """A game's class with its arguments, and what holds for all its games.

    Attributes:
        name: What messages call the game.
        players: How many play.
        actions: How many different moves there are.
        perfect_information: Whether the class says that nothing is hidden.
        public_moves: Whether every player may know of every move.
        shape: That of an observation.
        example: A game at its start.
        copy: Makes a copy of a game.

    Raises:
        TrainerConfigError: The class does not take the arguments, or lacks a part of the contract.
        EnvError: Its code failed.
    """

    def __init__(self, factory: Callable[..., Any], args: Mapping[str, Any], name: str) -> None:
        self.name = name
        self._factory = factory
        self._args = dict(args)
        self._check_constructor()

        first = self.start(seed=0)
        self.example = first.game
        self._check_members(first)
        self.copy = copier_for(type(first.game))
        self.players = self._count("num_players", MOST_PLAYERS)
        self.actions = self._count("num_actions", MOST_ACTIONS)
        self.perfect_information = self._flag("perfect_information")
        self.public_moves = self.perfect_information or (
            getattr(self.example, "public_moves", False) is True
        )

        self.shape: tuple[int, ...] = ()
        self.shape = first.observe(0).shape
        if not 1 <= len(self.shape) <= 3 or 0 in self.shape:
            first.fail(
                "observe must return a vector, a board [height, width], or planes "
                f"[channels, height, width], and its array has the shape {list(self.shape)}."
            )

    def start(self, seed: int) -> "Playthrough":
        """Begin a game, all of whose chance follows from `seed`."""
        return Playthrough(self, seed, lambda rng: self._factory(rng, **self._args))

    def takes_a_seat(self, method: str) -> bool:
        """Whether the class has this method, and it can be called with a player alone."""
        try:
            given = inspect.signature(getattr(self.example, method)).bind(0)
        except (AttributeError, TypeError, ValueError):
            return False
        return next(iter(given.arguments)) in _SEAT_ARGUMENTS

    def symmetries(self) -> list[Symmetry]:
        """Find the game's symmetries, by having it rearrange arrays of places."""
        if not hasattr(self.example, "symmetries"):
            return []
        places = np.arange(math.prod(self.shape))
        actions = np.arange(self.actions)

        found = {}
        for cells, moves in self.start(seed=0).turned(places.reshape(self.shape), actions):
            keeps_cells = np.array_equal(np.sort(cells, axis=None), places)
            if not keeps_cells or not np.array_equal(np.sort(moves), actions):
                raise EnvError(
                    "symmetries may only rearrange the two arrays that it is given, so that each "
                    "of their numbers appears once. It must not compute with them."
                )
            symmetry = Symmetry(cells.ravel().astype(np.int64), moves.astype(np.int64))
            if (symmetry.observation != places).any() or (symmetry.actions != actions).any():
                found[symmetry.observation.tobytes(), symmetry.actions.tobytes()] = symmetry
        return list(found.values())

    def _check_constructor(self) -> None:
        try:
            signature = inspect.signature(self._factory)
        except ValueError:  # Compiled code need not have one.
            return
        try:
            signature.bind(None, **self._args)
        except TypeError as error:
            call = ", ".join(["rng", *(f"{key}=..." for key in self._args)])
            raise TrainerConfigError(
                f"A game of {self.name} is started with ({call}), and its constructor takes "
                f"{signature}: {error}. It gets a NumPy generator, and then environment.args."
            ) from None

    def _check_members(self, first: "Playthrough") -> None:
        game = first.game
        missing = [text for name, text in REQUIRED.items() if not first.call(hasattr, game, name)]
        if missing:
            raise TrainerConfigError(f"{self.name} is not a game. It lacks {'; '.join(missing)}.")

        for name, arguments in _METHODS.items():
            if not hasattr(game, name) or (name == "picture" and self.takes_a_seat(name)):
                continue
            try:
                inspect.signature(getattr(game, name)).bind(*arguments)
            except TypeError:
                wanted = ", ".join(["self", *arguments])
                raise TrainerConfigError(
                    f"{self.name}: {name} must be a method that takes ({wanted})."
                ) from None
            except ValueError:  # Compiled code need not have a signature.
                continue

    def _count(self, name: str, most: int) -> int:
        value = getattr(self.example, name)
        if not _is_whole(value) or not 1 <= value <= most:
            raise TrainerConfigError(
                f"{self.name}: {name} must be a whole number from 1 to {most:,}, "
                f"and is {brief(value)}."
            )
        return int(value)

    def _flag(self, name: str) -> bool:
        value = getattr(self.example, name)
        if not isinstance(value, bool | np.bool_):
            raise TrainerConfigError(
                f"{self.name}: {name} must be True or False, and is {brief(value)}."
            )
        return bool(value)


class Playthrough:
    """One game with its moves so far. Each method raises an EnvError that lists them.

    Attributes:
        game: The user's object.
        seed: What its chance follows from.
        moves: The actions that were played.
        rng: The generator that its moves draw from.
    """

    def __init__(self, rules: Rules, seed: int, make: Callable[[np.random.Generator], Any]) -> None:
        self._rules = rules
        self.seed = seed
        self.moves: list[int] = []
        self.game: Any = None
        # With a generator of its own for the start, a game that keeps that one can be caught.
        self._first_rng = np.random.default_rng([seed, 0])
        self.rng = np.random.default_rng([seed, 1])
        self.game = self.call(make, self._first_rng)
        self._first_state = self._first_rng.bit_generator.state

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call the user's code."""
        try:
            return function(*arguments)
        except (Exception, SystemExit) as error:
            raise self._error(describe_crash(error)) from error

    def fail(self, problem: str) -> NoReturn:
        """Report a fault of the game at this position."""
        raise self._error(problem)

    def play(self, action: int) -> None:
        """Make a legal move."""
        self.moves.append(action)
        self.call(self.game.play, action, self.rng)
        if self._first_rng.bit_generator.state != self._first_state:
            self.fail(
                "play drew from the generator that the constructor was given. A search would "
                "copy that with the game, and see what is to come. Use the rng that play gets."
            )

    def returns(self) -> list[float] | None:
        """Each player's result, or None while the game goes on."""
        result = self.call(self.game.returns)
        if result is None:
            return None
        values = _as_numbers(result)
        players = self._rules.players
        if values is None or values.shape != (players,):
            self.fail(
                f"returns must give None until the game is over, and then {players} finite "
                f"numbers, one for each player. It gave {brief(result)}."
            )
        return values.tolist()

    def player(self) -> int:
        """Whose move it is."""
        player = self.call(getattr, self.game, "player")
        last = self._rules.players - 1
        if not _is_whole(player) or not 0 <= player <= last:
            self.fail(f"player must be a whole number from 0 to {last}, and is {brief(player)}.")
        return int(player)

    def legal_actions(self) -> list[int]:
        """The moves of a game that goes on."""
        answer = self.call(self.game.legal_actions)
        if not hasattr(answer, "__len__"):
            self.fail(f"legal_actions must return a list of ints, and gave {brief(answer)}.")
        actions = answer.tolist() if isinstance(answer, np.ndarray) else list(answer)
        if not actions:
            self.fail(
                "There is no legal action, though returns() says that the game is not over. "
                "End the game here, skip this player, or add an action for passing."
            )
        last = self._rules.actions - 1
        are_ints = set(map(type, actions)) == {int} or all(map(_is_whole, actions))
        if not are_ints or min(actions) < 0 or max(actions) > last:
            self.fail(
                f"legal_actions must return whole numbers from 0 to {last}, which is num_actions "
                f"less 1, and gave {brief(actions)}."
            )
        return actions

    def observe(self, player: int) -> np.ndarray:
        """What a player sees, as float32 in an array of its own."""
        answer = self.call(self.game.observe, player)
        values = _as_numbers(answer)
        if values is None:
            self.fail(f"observe must return an array of finite numbers, and gave {brief(answer)}.")
        shape = self._rules.shape
        if shape and values.shape != shape:
            self.fail(
                f"observe({player}) gave the shape {list(values.shape)}, and at the start it gave "
                f"{list(shape)}. The shape must never change, so pad it with zeros."
            )
        return values.astype(np.float32)

    def copy(self) -> Any:
        """A copy of the user's object."""
        twin = self.call(self._rules.copy, self.game)
        if twin is self.game or type(twin) is not type(self.game):
            found = "the game itself" if twin is self.game else brief(twin)
            self.fail(f"copy must return a new {type(self.game).__name__}, and gave {found}.")
        return twin

    def fork(self, seed: int) -> "Playthrough":
        """Go on in a copy of the game, with other chance."""
        twin = copy.copy(self)
        twin.game = self.copy()
        twin.moves = list(self.moves)
        twin.rng = np.random.default_rng([seed, 2, len(self.moves)])
        return twin

    def action_name(self, action: int) -> str:
        """What a legal move is called."""
        if not hasattr(self.game, "action_name"):
            return str(action)
        return str(self.call(self.game.action_name, action))

    def text(self, player: int) -> str:
        """What a player may see, in the words of a game whose `text` takes a seat."""
        answer = self.call(self.game.text, player)
        if not isinstance(answer, str):
            self.fail(f"text must return a string, and gave {brief(answer)}.")
        return answer

    def picture(self, player: int | None = None) -> np.ndarray:
        """The game's own picture, as `[height, width, 3]` bytes.

        Without a player it is a watcher's, or else the first player's.
        """
        seats = [player or 0] if self._rules.takes_a_seat("picture") else []
        if seats and player is None and _needs_no_argument(self.game.picture):
            seats = []
        pixels = np.asarray(self.call(self.game.picture, *seats))
        if pixels.ndim != 3 or pixels.shape[2] != 3 or pixels.dtype != np.uint8:
            self.fail(
                "picture must return RGB bytes [height, width, 3], and gave "
                f"{pixels.dtype} {list(pixels.shape)}."
            )
        return pixels

    def turned(
        self, observation: np.ndarray, actions: np.ndarray
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """What the game's `symmetries` make of these two arrays."""
        answer = self.call(self.game.symmetries, observation.copy(), actions.copy())
        pairs = []
        for pair in self.call(_first_items, answer or (), MOST_SYMMETRIES + 1):
            parts = [_as_numbers(part) for part in pair] if isinstance(pair, tuple | list) else []
            shapes = [getattr(part, "shape", None) for part in parts]
            if shapes != [observation.shape, actions.shape]:
                self.fail(
                    "symmetries must yield pairs of an observation and its actions, in the shapes "
                    f"{list(observation.shape)} and {list(actions.shape)} that it was given."
                )
            pairs.append((np.asarray(parts[0]), np.asarray(parts[1])))
        if len(pairs) > MOST_SYMMETRIES:
            self.fail(f"symmetries may yield at most {MOST_SYMMETRIES} pairs.")
        return pairs

    def _error(self, problem: str) -> EnvError:
        lines = [problem, describe_moves(self.moves, self.seed)]
        if self.game is not None:
            lines.append(describe_position(self.game))
        return EnvError("\n".join(lines).rstrip())


def _needs_no_argument(method: Callable[..., Any]) -> bool:
    first, *_ = inspect.signature(method).parameters.values()
    return first.default is not first.empty


def _first_items(items: Any, count: int) -> list[Any]:
    return [item for _, item in zip(range(count), items, strict=False)]


def _is_whole(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def _as_numbers(value: Any) -> np.ndarray | None:
    """The value as float64, or None unless it is an array of numbers that a float32 holds."""
    try:
        array = np.asarray(value)
    except ValueError:  # Its rows differ in length.
        return None
    if array.dtype.kind not in "biuf":
        return None
    array = array.astype(np.float64)
    is_finite = np.abs(array).max(initial=0) <= np.finfo(np.float32).max
    return array if is_finite else None
