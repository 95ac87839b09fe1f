"""An OpenSpiel state in the form of a plain class, for the search that is written for those."""

from typing import Any

import numpy as np

from sparring.envs.openspiel.simulator import play_chance


def is_compiled(game: Any) -> bool:
    """False for a game that is written in Python, or that wraps one."""
    is_own_class = type(game).__module__.partition(".")[0] == "pyspiel"
    return is_own_class and "python_" not in str(game)


class PlainView:
    """Holds a state, which its moves change."""

    def __init__(self, state: Any) -> None:
        self._state = state
        self.num_players = state.num_players()
        self.player = state.current_player()

    def __str__(self) -> str:
        return str(self._state)

    def copy(self) -> "PlainView":
        return PlainView(self._state.clone())

    def legal_actions(self) -> list[int]:
        return self._state.legal_actions()

    def play(self, action: int, rng: np.random.Generator) -> None:
        self._state.apply_action(action)
        self.player = play_chance(self._state, rng)

    def returns(self) -> list[float] | None:
        return self._state.returns() if self._state.is_terminal() else None

    def observe(self, player: int) -> list[int]:
        """It only has to tell the outcomes of chance apart."""
        return self._state.history()
