"""The simulator of a game that is a plain class."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sparring.errors import EnvError
from sparring.games.copying import copier_for
from sparring.games.faults import describe_crash, describe_position
from sparring.games.simulator import OVER, Positions, Symmetry, mask_of, with_seats
from sparring.specs import BehaviorSpec

CHECK_ADVICE = "`sparring check-game` with many --games may find the moves that lead there."


class PlainSimulator:
    """Plays the user's own objects. It needs only their spec, so it imports no code of theirs.

    Its loops run for every leaf of a search. So they check less than a `Playthrough` does.
    """

    def __init__(self, spec: BehaviorSpec, symmetries: Sequence[Symmetry] = ()) -> None:
        assert spec.native is not None
        self.symmetries = symmetries
        self._players = spec.native["game"]["players"]
        self._shape = tuple(spec.native["observations"][0]["shape"])  # As `observe` gives it.
        self._spec = spec

    def describe(self, states: Sequence[Any]) -> Positions:
        return self._read(states, np.zeros(len(states), bool))

    def expand(
        self, states: Sequence[Any], actions: np.ndarray, rng: np.random.Generator
    ) -> Positions:
        copy = copier_for(type(states[0]))
        generator = rng.bit_generator
        before = generator.state
        games = []
        by_chance = []
        try:
            for state, action in zip(states, actions.tolist(), strict=True):
                game = copy(state)
                game.play(action, rng)
                after = generator.state
                games.append(game)
                by_chance.append(after != before)
                before = after
        except (Exception, SystemExit) as error:
            problem = f"{describe_crash(error)}\nThe move was {action}."
            raise search_error(problem, state) from error
        return self._read(games, np.array(by_chance))

    def _read(self, games: Sequence[Any], by_chance: np.ndarray) -> Positions:
        count = len(games)
        views = np.zeros((count, *self._shape), np.float32)
        returns = np.zeros((count, self._players), np.float32)
        movers = [OVER] * count
        legal_actions: list[Sequence[int]] = [()] * count
        try:
            for row, game in enumerate(games):
                result = game.returns()
                if result is None:
                    movers[row] = game.player
                    views[row] = game.observe(game.player)
                    legal_actions[row] = game.legal_actions()
                else:
                    returns[row] = result
        except (Exception, SystemExit) as error:
            raise search_error(describe_crash(error), game) from error

        player = np.array(movers, np.int64)
        mask = mask_of(legal_actions, self._spec.actions.choices)
        self._check(games, player, mask, returns)
        parts = self._spec.observations
        views = views.reshape(count, *parts[0].shape)
        obs = with_seats(views, player, self._players, has_seat=len(parts) > 1)
        return Positions(games, obs, mask, player, returns, by_chance)

    def _check(
        self, games: Sequence[Any], player: np.ndarray, mask: np.ndarray, returns: np.ndarray
    ) -> None:
        has_moves = mask.any(1)
        has_no_mover = (player < 0) | (player >= self._players)
        faults = {
            f"player must be from 0 to {self._players - 1}.": has_moves & has_no_mover,
            "There is no legal action, though the game is not over.": ~has_moves & (player != OVER),
            "returns must be finite.": ~np.isfinite(returns).all(1),
        }
        for problem, is_faulty in faults.items():
            if np.count_nonzero(is_faulty):
                raise search_error(problem, games[is_faulty.argmax()])


def search_error(problem: str, game: Any) -> EnvError:
    """The error for a fault that a search has met in a position that it only imagined."""
    lines = [problem, describe_position(game), f"A search was trying it out. {CHECK_ADVICE}"]
    return EnvError("\n".join(filter(None, lines)))
