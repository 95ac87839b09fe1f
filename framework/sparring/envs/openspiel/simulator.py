"""The simulator of an OpenSpiel game."""

import bisect
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from sparring.envs.openspiel.tensors import TensorReader
from sparring.envs.spaces.observations import convert_leaf
from sparring.envs.spaces.openspiel_states import as_in_training
from sparring.errors import InputError
from sparring.games.simulator import (
    HIDDEN,
    OVER,
    Positions,
    Symmetry,
    mask_of,
    unsearchable_error,
    with_seats,
)
from sparring.specs import BehaviorSpec

CHANCE = -1  # What `current_player` gives before a chance move.


def why_unsearchable(game: Any) -> str | None:
    """What keeps a search from playing this game, if anything does."""
    kind = game.get_type()
    if kind.dynamics.name != "SEQUENTIAL":
        return "its players move at the same time"
    if kind.information.name != "PERFECT_INFORMATION":
        return HIDDEN
    if kind.reward_model.name != "TERMINAL":
        return "it pays rewards before its end"
    if kind.chance_mode.name == "SAMPLED_STOCHASTIC":
        return "its states hold their own chance, and a search would see what is to come"
    return None


def play_chance(state: Any, rng: np.random.Generator) -> int:
    """Play the chance moves that are due, and return who is to move then."""
    player = state.current_player()
    while player == CHANCE:
        outcomes, chances = zip(*state.chance_outcomes(), strict=True)
        sums = list(itertools.accumulate(chances))
        state.apply_action(outcomes[bisect.bisect(sums, rng.random() * sums[-1], hi=len(sums) - 1)])
        player = state.current_player()
    return player


class OpenSpielSimulator:
    """Plays OpenSpiel's states. It takes its game from the first one, so it loads none itself."""

    def __init__(self, spec: BehaviorSpec, symmetries: Sequence[Symmetry] = ()) -> None:
        assert spec.native is not None
        self.symmetries = symmetries
        self._spec = spec
        self._trained = spec.native["openspiel"]
        self._leaf = spec.native["observations"][0]
        self._reader: TensorReader | None = None

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return OpenSpielSimulator, (self._spec, self.symmetries)  # A reader cannot be pickled.

    def describe(self, states: Sequence[Any]) -> Positions:
        first = states[0][0] if isinstance(states[0], tuple) else states[0]
        if reason := why_unsearchable(first.get_game()):
            raise unsearchable_error(self._trained["name"], reason)
        if as_in_training(first, self._trained) is not first:
            states = [as_in_training(state, self._trained) for state in states]
        if self._reader is None:
            self._reader = TensorReader(states[0].get_game(), self._trained["tensor"])

        movers = [state.current_player() for state in states]
        if CHANCE in movers:
            raise InputError("Chance is to move in this state. Play one of its outcomes first.")
        return self._read(states, movers, np.zeros(len(states), bool))

    def expand(
        self, states: Sequence[Any], actions: np.ndarray, rng: np.random.Generator
    ) -> Positions:
        children = [
            state.child(action) for state, action in zip(states, actions.tolist(), strict=True)
        ]
        movers = [child.current_player() for child in children]
        by_chance = np.array(movers) == CHANCE
        for row in np.flatnonzero(by_chance).tolist():
            movers[row] = play_chance(children[row], rng)
        return self._read(children, movers, by_chance)

    def _read(self, states: Sequence[Any], movers: list[int], by_chance: np.ndarray) -> Positions:
        reader = self._reader
        assert reader is not None
        count = len(states)
        players = self._trained["players"]
        views = np.zeros((count, reader.tensor.size), np.float32)
        returns = np.zeros((count, players), np.float32)
        legal_actions: list[Sequence[int]] = [()] * count
        for row, state in enumerate(states):
            if movers[row] >= 0:
                reader.set_from(state, movers[row])
                views[row] = reader.tensor
                legal_actions[row] = state.legal_actions()
            else:
                returns[row] = state.returns()

        parts = self._spec.observations
        if "axes" in self._leaf:
            views = convert_leaf(self._leaf, views.reshape(count, *self._leaf["shape"]))
        views = views.reshape(count, *parts[0].shape)
        player = np.maximum(movers, OVER)
        obs = with_seats(views, player, players, has_seat=len(parts) > 1)
        mask = mask_of(legal_actions, self._spec.actions.choices)
        return Positions(states, obs, mask, player, returns, by_chance)
