"""The one batched interface through which a search plays a game."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import attrs
import numpy as np

from sparring.errors import EnvError, TrainerConfigError
from sparring.specs import Observations

OVER = -1
"""Stands for the mover of a game that has ended."""

MOST_MOVES = 10_000  # A game that lasts longer counts as one that never ends.

# Why a game cannot be searched.
HIDDEN = "it has hidden information, and a search would see the cards"
SEVERAL_BEHAVIORS = "its players have several behaviors, and one network must play for all"


@attrs.frozen(eq=False)
class Positions:
    """Positions of one game, as columns with a row for each.

    Attributes:
        states: The simulator's own objects, which it takes back in `expand`.
        obs: One array `[rows, *shape]` for each `ObservationSpec`, as the mover sees it. The rows
            of games that have ended are not read.
        mask: `[rows, actions]` bool, True where a move is legal. It is all False after the end.
        player: `[rows]` int64. Whose move it is, counted from 0, or `OVER`.
        returns: `[rows, players]` float32. The result of each game that has ended, and else 0.
        by_chance: `[rows]` bool. Whether chance had a part in the move that led here.
    """

    states: Sequence[Any]
    obs: Observations
    mask: np.ndarray
    player: np.ndarray
    returns: np.ndarray
    by_chance: np.ndarray


@attrs.frozen(eq=False)
class Symmetry:
    """A way to turn or mirror any position, and its moves with it, that changes no result.

    Attributes:
        observation: `[size]` int64. For each number of the new first observation, flattened, the
            place in the old one that it comes from. Further observations stay as they are.
        actions: `[actions]` int64. For each new action, the old one that it stands for.
    """

    observation: np.ndarray
    actions: np.ndarray


class Simulator(Protocol):
    """The rules of a game in which players take turns, nothing is hidden, and only the end pays.

    An `Env` offers one through its method `simulator`. A search starts from the states that
    the env's `native_view` gives. To be searched in several processes, the simulator and those
    states must be picklable.
    """

    @property
    def symmetries(self) -> Sequence[Symmetry]:
        """The game's symmetries, apart from the one that changes nothing. There may be none."""

    def describe(self, states: Sequence[Any]) -> Positions:
        """Read some positions, and leave them unchanged.

        Args:
            states: What `native_view` gave.

        Returns:
            A row for each.
        """

    def expand(
        self, states: Sequence[Any], actions: np.ndarray, rng: np.random.Generator
    ) -> Positions:
        """Play one move in a copy of each position, and any chance that follows it.

        Args:
            states: Some of the `states` of earlier results. They must stay unchanged.
            actions: `[rows]` int64. A legal move for each.
            rng: The only source of chance.

        Returns:
            The position that each move led to.
        """


def unsearchable_error(game: str, reason: str) -> TrainerConfigError:
    """The error for a game that has no simulator."""
    return TrainerConfigError(f"{game} cannot be searched, since {reason}.")


def mask_of(
    legal_actions: Sequence[Sequence[int]],
    actions: int,
    name_row: Callable[[int], str] = lambda row: "the game",
) -> np.ndarray:
    """Turn each row's legal actions into `[rows, actions]` bool, or raise EnvError."""
    counts = list(map(len, legal_actions))
    rows = np.arange(len(counts)).repeat(counts)
    columns = np.fromiter(itertools.chain.from_iterable(legal_actions), np.int64, len(rows))
    is_stray = columns.view(np.uint64) >= actions  # Unsigned, a negative number is too large.
    if np.count_nonzero(is_stray):
        raise EnvError(
            f"The legal actions of {name_row(rows[is_stray][0])} must be from 0 to {actions - 1}, "
            f"and hold {columns[is_stray][0]}."
        )
    mask = np.zeros((len(counts), actions), bool)
    mask[rows, columns] = True
    return mask


def with_seats(views: np.ndarray, player: np.ndarray, players: int, has_seat: bool) -> Observations:
    """The movers' views, followed by their one-hot seats if the seat is an input."""
    if not has_seat:
        return (views,)
    return views, np.eye(players, dtype=np.float32)[player]


class RandomPlay(NamedTuple):
    """What `play_out` saw."""

    returns: np.ndarray  # `[games, players]`, of the games that ended.
    moves: int  # In all games together.
    choices: int  # The sum of the legal actions over those moves.


def play_out(simulator: Simulator, states: Sequence[Any], rng: np.random.Generator) -> RandomPlay:
    """Play each position to its end at random."""
    positions = simulator.describe(states)
    results = []
    moves = choices = 0
    for _ in range(MOST_MOVES):
        results.append(positions.returns[positions.player == OVER])
        running = np.flatnonzero(positions.player != OVER)
        if not len(running):
            break
        mask = positions.mask[running]
        actions = (rng.random(mask.shape) + mask).argmax(1)
        states = [positions.states[row] for row in running.tolist()]
        positions = simulator.expand(states, actions, rng)
        moves += len(running)
        choices += int(np.count_nonzero(mask))
    return RandomPlay(np.concatenate(results), moves, choices)
