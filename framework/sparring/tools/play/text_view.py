"""A running game as text: what a seat may see, and what its moves are called."""

import re
from typing import Any

import numpy as np

from sparring.envs import Agents
from sparring.specs import BehaviorSpec

MARKS = "xo*+"  # For the planes of a board.
MOST_NUMBERS = 512  # In an observation that a person can still read.


class TextView:
    """Knows only the observations, so it cannot give away what a seat's agent would not know."""

    shows_moves = False  # Whether all players may know each other's moves.
    needs_chance = (
        False  # Whether a player that always takes its likeliest action can be seen through.
    )

    def __init__(self, env: Any) -> None:
        self.env = env

    def can_show(self, spec: BehaviorSpec) -> bool:
        return sum(int(np.prod(part.shape)) for part in spec.observations) <= MOST_NUMBERS

    def view(self, behavior: str, agent: Agents) -> str:
        """What the one agent in `agent` sees, at its turn or at its end."""
        parts = zip(self.env.specs[behavior].observations, agent.obs, strict=True)
        return "\n".join(
            _board(values[0]) or f"{part.name}: {_numbers(values[0])}" for part, values in parts
        )

    def moves(self, behavior: str, agent: Agents) -> dict[int, str]:
        """The names of the agent's legal choices."""
        spec = self.env.specs[behavior]
        legal = (
            range(spec.actions.choices)
            if agent.mask is None
            else np.flatnonzero(agent.mask[0]).tolist()
        )
        start = (spec.native or {}).get("action", {}).get("start", 0)
        return {choice: str(choice + start) for choice in legal}

    def remember_the_end(self) -> None:
        """Called before the env starts its next game."""


class SpielTextView(TextView):
    """Uses OpenSpiel's own words."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.kind = kind = env.game.get_type()
        self.shows_moves = kind.information.name != "IMPERFECT_INFORMATION"
        self.needs_chance = not self.shows_moves or kind.dynamics.name == "SIMULTANEOUS"
        self._end: Any = None

    def can_show(self, spec: BehaviorSpec) -> bool:
        has_words = (
            self.kind.provides_information_state_string or self.kind.provides_observation_string
        )
        return self.shows_moves or has_words or super().can_show(spec)

    def view(self, behavior: str, agent: Agents) -> str:
        player = int(agent.slot[0])
        state = self._end if agent.status[0] else self._state(player)
        if self.shows_moves:
            return self.tidy(str(state))
        if self.kind.short_name == "kuhn_poker":  # Its own words are as terse as "2pb".
            card, bets = re.split("(?<=[0-9])(?![0-9])", state.information_state_string(player))
            said = ", ".join({"p": "pass", "b": "bet"}[letter] for letter in bets) or "nothing"
            return f"Your card: {card}, of 0 to {state.num_players()}. The highest wins.\nSo far: {said}"
        if self.kind.provides_information_state_string:
            return self.tidy(state.information_state_string(player))
        if self.kind.provides_observation_string:
            return self.tidy(state.observation_string(player))
        return super().view(behavior, agent)

    def moves(self, behavior: str, agent: Agents) -> dict[int, str]:
        player = int(agent.slot[0])
        state = self._state(player)
        return {
            action: state.action_to_string(player, action) for action in state.legal_actions(player)
        }

    def remember_the_end(self) -> None:
        self._end = self._state(0)

    def tidy(self, text: str) -> str:
        """Space out a board of bare letters, and number its columns if those are the moves."""
        lines = text.rstrip().splitlines()
        if (
            len(lines) > 1
            and len(set(map(len, lines))) == 1
            and re.fullmatch(r"[a-zA-Z.]+", "".join(lines))
        ):
            if len(lines[0]) == self.env.game.num_distinct_actions() <= 10:
                lines.append("0123456789"[: len(lines[0])])
            lines = [" ".join(line) for line in lines]
        return "\n".join(lines)

    def _state(self, player: int) -> Any:
        view = self.env.native_view(player)
        return view[0] if isinstance(view, tuple) else view


def text_view_for(env: Any) -> TextView:
    spiel = all("openspiel" in (spec.native or {}) for spec in env.specs.values())
    return SpielTextView(env) if spiel else TextView(env)


def _board(planes: np.ndarray) -> str | None:
    """A mark for each plane, if these are a few planes of zeros and ones that never share a cell."""
    if (
        planes.ndim != 3
        or len(planes) > len(MARKS)
        or not np.isin(planes, (0, 1)).all()
        or planes.sum(0).max() > 1
    ):
        return None
    cells = np.where(planes.any(0), np.array(list(MARKS))[planes.argmax(0)], ".")
    return "\n".join(" ".join(row) for row in cells)


def _numbers(values: np.ndarray) -> str:
    return np.array2string(
        values, formatter={"float_kind": "{:.3g}".format}, threshold=MOST_NUMBERS
    )
