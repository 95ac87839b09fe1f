"""A running game as text: what a seat may see, and what its moves are called."""

import re
from typing import Any

import numpy as np

from sparring.envs import Agents
from sparring.games.faults import has_text
from sparring.specs import BehaviorSpec
from sparring.tools.move_names import move_names, openspiel_state
from sparring.tools.play.seats import legal_choices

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
        self._final_texts: list[str | None] = []  # By seat.

    def text(self, seat: int) -> str | None:
        """What a seat may see of the present position, if the game has words for that."""
        return None

    def can_show(self, spec: BehaviorSpec) -> bool:
        """Whether there are such words, or an observation is short enough to print."""
        numbers = sum(int(np.prod(part.shape)) for part in spec.observations)
        return numbers <= MAX_NUMBERS or self.text(0) is not None

    def view(self, behavior: str, agent: Agents) -> str:
        """What the one agent in `agent` sees, at its turn or at its end."""
        seat = int(agent.slot[0])
        has_ended = agent.status[0]
        text = self._final_texts[seat] if has_ended and self._final_texts else self.text(seat)
        return observation_text(self.env.specs[behavior], agent) if text is None else text

    def moves(self, behavior: str, agent: Agents) -> dict[int, str]:
        """The name of each of the agent's legal choices."""
        legal = legal_choices(self.env, behavior, agent)
        names = move_names(self.env, self.env.specs[behavior], int(agent.slot[0]), legal)
        return dict(zip(legal, names, strict=True))

    def remember_final_state(self) -> None:
        """Keep what `view` needs of a finished game, before the env starts the next."""
        self._final_texts = [self.text(seat) for seat in range(len(self.env.roles))]

    def forget_final_state(self) -> None:
        """Call this when a game begins, since a player may be out before that is over."""
        self._final_texts = []

    def format_position(self, rendered: Any) -> Any:
        """What a watcher is shown of the env's own text or picture."""
        return rendered


class OpenTextView(TextView):
    """Describes a PettingZoo game that hides nothing, by its own text if it renders any."""

    shows_moves = True

    def __init__(self, env: Any, render_mode: str | None) -> None:
        super().__init__(env)
        self._renders_text = render_mode == "ansi"

    def text(self, seat: int) -> str | None:
        rendered = self.env.render(0) if self._renders_text else None
        return rendered if isinstance(rendered, str) else None


class OpenSpielTextView(TextView):
    """Describes an OpenSpiel game in OpenSpiel's own words."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._game_type = env.game.get_type()
        self.shows_moves = self._game_type.information.name != "IMPERFECT_INFORMATION"
        self.needs_chance = not self.shows_moves or self._game_type.dynamics.name == "SIMULTANEOUS"

    def text(self, seat: int) -> str | None:
        state = openspiel_state(self.env, seat)
        if self.shows_moves:
            return self.format_position(str(state))
        if self._game_type.short_name == "kuhn_poker":
            return _kuhn_poker_text(state, seat)
        if self._game_type.provides_information_state_string:
            return self.format_position(state.information_state_string(seat))
        if self._game_type.provides_observation_string:
            return self.format_position(state.observation_string(seat))
        return None

    def format_position(self, rendered: str) -> str:
        """Space out a board of bare letters, and number its columns if those are the moves."""
        lines = rendered.rstrip().splitlines()
        if not _is_grid_of_letters(lines):
            return "\n".join(lines)

        columns = len(lines[0])
        if columns == self.env.game.num_distinct_actions() and columns <= 10:
            lines.append("0123456789"[:columns])
        return "\n".join(" ".join(line) for line in lines)


class GameTextView(TextView):
    """Describes a plain class in its own words, as far as it has any that a seat may read."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.shows_moves = env.rules.public_moves
        self.needs_chance = not env.rules.perfect_information
        self._has_text = has_text(env.rules.example)

    def text(self, seat: int) -> str | None:
        game = self.env.games[0]
        if self.env.rules.takes_a_seat("text"):
            return game.text(seat)
        if self.env.rules.perfect_information and self._has_text:
            return game.call(str, game.game)
        return None

    def format_position(self, rendered: Any) -> Any:
        if self._has_text or not isinstance(rendered, str):
            return rendered
        return self.text(0) or _array_text("observation", self.env.games[0].observe(0))


def text_view_for(env: Any, is_open: bool = False, render_mode: str | None = None) -> TextView:
    """The view that describes this env best. `is_open` counts for a game that does not say so."""
    if hasattr(env, "rules"):
        return GameTextView(env)
    if all("openspiel" in (spec.native or {}) for spec in env.specs.values()):
        return OpenSpielTextView(env)
    return OpenTextView(env, render_mode) if is_open else TextView(env)


def observation_text(spec: BehaviorSpec, agent: Agents) -> str:
    """The observation of one agent, as numbers or as a board."""
    parts = zip(spec.observations, agent.obs, strict=True)
    return "\n".join(_array_text(part.name, batch[0]) for part, batch in parts)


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
    if values.size > MAX_NUMBERS:
        places = np.flatnonzero(values)
        listed = ", ".join(f"{place}: {values.flat[place]:.3g}" for place in places)
        return f"of {values.size:,} numbers, these are not 0: {listed or 'none'}"
    return np.array2string(values, formatter={"float_kind": "{:.3g}".format}, threshold=MAX_NUMBERS)
