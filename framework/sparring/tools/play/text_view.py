"""A running game as text: what a seat may see, and what its moves are called."""

import re
from typing import Any

import numpy as np

from sparring.envs import Agents
from sparring.games.faults import has_text
from sparring.specs import BehaviorSpec

PLANE_MARKS = "xo*+"  # One for each plane of a board.
MAX_NUMBERS = 512  # In an observation that a person can still read.


class TextView:
    """Describes a game by its observations alone, so it shows nothing that an agent cannot see.

    Attributes:
        shows_moves: Whether all players may know each other's moves.
        needs_chance: Whether a player that always takes its likeliest action can be exploited.
    """

    shows_moves = False
    needs_chance = False

    def __init__(self, env: Any) -> None:
        self.env = env

    def can_show(self, spec: BehaviorSpec) -> bool:
        """Whether what an agent of this spec sees is short enough to print."""
        numbers = sum(int(np.prod(part.shape)) for part in spec.observations)
        return numbers <= MAX_NUMBERS

    def view(self, behavior: str, agent: Agents) -> str:
        """What the one agent in `agent` sees, at its turn or at its end."""
        parts = zip(self.env.specs[behavior].observations, agent.obs, strict=True)
        return "\n".join(_array_text(part.name, batch[0]) for part, batch in parts)

    def moves(self, behavior: str, agent: Agents) -> dict[int, str]:
        """The name of each of the agent's legal choices."""
        spec = self.env.specs[behavior]
        if agent.mask is None:
            legal = list(range(spec.actions.choices))
        else:
            legal = np.flatnonzero(agent.mask[0]).tolist()

        # A move is named as the env numbers it, which need not be from 0.
        action_space = (spec.native or {}).get("action", {})
        start = action_space.get("start", 0)
        return {choice: str(choice + start) for choice in legal}

    def remember_final_state(self) -> None:
        """Keep whatever `view` needs of a finished game, before the env starts the next."""

    def format_position(self, rendered: Any) -> Any:
        """What a watcher is shown of the env's own text or picture."""
        return rendered


class OpenSpielTextView(TextView):
    """Describes an OpenSpiel game in OpenSpiel's own words."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._game_type = env.game.get_type()
        self.shows_moves = self._game_type.information.name != "IMPERFECT_INFORMATION"
        self.needs_chance = not self.shows_moves or self._game_type.dynamics.name == "SIMULTANEOUS"
        self._final_state: Any = None

    def can_show(self, spec: BehaviorSpec) -> bool:
        return (
            self.shows_moves
            or self._game_type.provides_information_state_string
            or self._game_type.provides_observation_string
            or super().can_show(spec)
        )

    def view(self, behavior: str, agent: Agents) -> str:
        player = int(agent.slot[0])
        has_ended = agent.status[0]
        state = self._final_state if has_ended else self._state(player)
        if self.shows_moves:
            return self.format_position(str(state))
        if self._game_type.short_name == "kuhn_poker":
            return _kuhn_poker_text(state, player)
        if self._game_type.provides_information_state_string:
            return self.format_position(state.information_state_string(player))
        if self._game_type.provides_observation_string:
            return self.format_position(state.observation_string(player))
        return super().view(behavior, agent)

    def moves(self, behavior: str, agent: Agents) -> dict[int, str]:
        player = int(agent.slot[0])
        state = self._state(player)
        legal = state.legal_actions(player)
        return {action: state.action_to_string(player, action) for action in legal}

    def remember_final_state(self) -> None:
        self._final_state = self._state(0)

    def format_position(self, rendered: str) -> str:
        """Space out a board of bare letters, and number its columns if those are the moves."""
        lines = rendered.rstrip().splitlines()
        if not _is_grid_of_letters(lines):
            return "\n".join(lines)

        columns = len(lines[0])
        if columns == self.env.game.num_distinct_actions() and columns <= 10:
            lines.append("0123456789"[:columns])
        return "\n".join(" ".join(line) for line in lines)

    def _state(self, player: int) -> Any:
        # At a simultaneous move, a view is the pair of a state and a player.
        view = self.env.native_view(player)
        return view[0] if isinstance(view, tuple) else view


class GameTextView(TextView):
    """Describes a plain class in its own words, as far as it has any and hides nothing."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.shows_moves = env.rules.perfect_information
        self.needs_chance = not self.shows_moves
        self._has_text = has_text(env.rules.example)
        self._final_text = ""

    def can_show(self, spec: BehaviorSpec) -> bool:
        return (self.shows_moves and self._has_text) or super().can_show(spec)

    def view(self, behavior: str, agent: Agents) -> str:
        if not (self.shows_moves and self._has_text):
            return super().view(behavior, agent)
        has_ended = agent.status[0]
        return self._final_text if has_ended else self.env.render(0)

    def moves(self, behavior: str, agent: Agents) -> dict[int, str]:
        game = self.env.games[0]
        return {action: game.action_name(action) for action in super().moves(behavior, agent)}

    def remember_final_state(self) -> None:
        self._final_text = self.env.render(0)

    def format_position(self, rendered: Any) -> Any:
        if self._has_text or not isinstance(rendered, str):
            return rendered
        return _array_text("observation", self.env.games[0].observe(0))


def text_view_for(env: Any) -> TextView:
    """The view that describes this env best."""
    if hasattr(env, "rules"):
        return GameTextView(env)
    is_openspiel = all("openspiel" in (spec.native or {}) for spec in env.specs.values())
    return OpenSpielTextView(env) if is_openspiel else TextView(env)


def _kuhn_poker_text(state: Any, player: int) -> str:
    """Spell out OpenSpiel's own text, which is as terse as `2pb`."""
    terse = state.information_state_string(player)
    card = terse.rstrip("pb")
    words = {"p": "pass", "b": "bet"}
    so_far = ", ".join(words[letter] for letter in terse.removeprefix(card)) or "nothing"
    return f"Your card: {card}, of 0 to {state.num_players()}. The highest wins.\nSo far: {so_far}"


def _is_grid_of_letters(lines: list[str]) -> bool:
    widths = {len(line) for line in lines}
    if len(lines) < 2 or len(widths) > 1:
        return False
    return re.fullmatch(r"[a-zA-Z.]+", "".join(lines)) is not None


def _array_text(name: str, values: np.ndarray) -> str:
    return _board_text(values) if _is_board(values) else f"{name}: {_numbers_text(values)}"


def _is_board(planes: np.ndarray) -> bool:
    """Whether these are a few planes of zeros and ones that never share a cell."""
    if planes.ndim != 3 or len(planes) > len(PLANE_MARKS):
        return False
    is_binary = np.isin(planes, (0, 1)).all()
    return bool(is_binary and planes.sum(axis=0).max() <= 1)


def _board_text(planes: np.ndarray) -> str:
    """Draw `[planes, rows, columns]` with a mark for each plane, and a dot in each empty cell."""
    marks = np.array(list(PLANE_MARKS))[planes.argmax(axis=0)]
    cells = np.where(planes.any(axis=0), marks, ".")
    return "\n".join(" ".join(row) for row in cells)


def _numbers_text(values: np.ndarray) -> str:
    return np.array2string(values, formatter={"float_kind": "{:.3g}".format}, threshold=MAX_NUMBERS)
