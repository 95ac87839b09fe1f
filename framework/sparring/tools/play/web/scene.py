"""What one seat may see of an env of one copy: a picture, a grid and a text."""

import re
from typing import Any, NamedTuple

import numpy as np

from sparring.envs import Agents, Step, codec_for
from sparring.envs.spaces.native import native_of
from sparring.specs import BehaviorSpec, Observations
from sparring.tools.move_names import openspiel_state
from sparring.tools.play.seats import behavior_of_each_seat, single_agents
from sparring.tools.play.text_view import text_view_for

SIDES = range(2, 27)  # In cells. Anything larger is a picture or a table, and not a board.
_COLOUR_CODES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


class Look(NamedTuple):
    """One position, as a seat sees it."""

    picture: np.ndarray | None  # `[height, width, 3]` bytes.
    planes: np.ndarray | None  # `[planes, rows, columns]`.
    text: str | None


class Scene:
    """The scene of a Gymnasium or PettingZoo env. Call `note` with every step.

    Attributes:
        env: The env.
        seat: Whose view this is.
        spec: That seat's.
        text_view: Has the game's words.
        last_row: The last observation that the env gave this seat, or None before the first.
    """

    def __init__(self, env: Any, seat: int, is_open: bool, render_mode: str | None) -> None:
        self.env = env
        self.seat = seat
        self.spec = env.specs[behavior_of_each_seat(env)[seat]]
        self.text_view = text_view_for(env, is_open, render_mode)
        self.last_row: Agents | None = None
        self._is_open = is_open
        self._render_mode = render_mode

    def note(self, step: Step) -> None:
        """Keep the seat's row. Those that come with a result are of the next game."""
        deciding = [] if step.results else single_agents(step.deciding)
        for _, agent in single_agents(step.ended) + deciding:
            if agent.slot[0] == self.seat:
                self.last_row = agent

    def look(self) -> Look:
        """The present position."""
        text = self.text_view.text(self.seat)
        return Look(self.picture(), self.planes(), text and _COLOUR_CODES.sub("", text))

    def at_the_end(self, last_look: Look) -> Look:
        """The last position, from a look before the env's restart and the rows that came after."""
        return last_look._replace(planes=self._planes_of_last_row())

    def picture(self) -> np.ndarray | None:
        """The game's own picture, if the seat may see it."""
        if not self._is_open or self._render_mode != "rgb_array":
            return None
        rendered = self.env.render(0)
        is_picture = isinstance(rendered, np.ndarray) and rendered.ndim == 3
        return rendered[..., :3].astype(np.uint8) if is_picture else None

    def planes(self) -> np.ndarray | None:
        """The seat's observation, if that is a grid."""
        game = self.env.envs[0] if hasattr(self.env, "envs") else None
        if game is None or not self._is_open or not hasattr(game, "agent_selection"):
            return self._planes_of_last_row()
        agent = game.possible_agents[self.seat]
        if agent not in game.agents:
            return self._planes_of_last_row()
        any_move = np.ones(self.spec.actions.choices, bool)  # Its own may be empty out of turn.
        obs, _ = codec_for(self.spec).encode(game.observe(agent), any_move)
        return _grid_in(self.spec, obs)

    def planes_after(self, action: int) -> np.ndarray | None:
        """What `planes` would be after a move, where that can be tried and gives nothing away."""
        return None

    def _planes_of_last_row(self) -> np.ndarray | None:
        return None if self.last_row is None else _grid_in(self.spec, self.last_row.obs)


class PlainScene(Scene):
    """The scene of a plain class."""

    def at_the_end(self, last_look: Look) -> Look:
        return last_look

    def picture(self) -> np.ndarray | None:
        rules = self.env.rules
        if rules.takes_a_seat("picture") or (self._is_open and hasattr(rules.example, "picture")):
            return self.env.games[0].picture(self.seat)
        return None

    def planes(self) -> np.ndarray | None:
        if not self._is_open and self.env.rules.takes_a_seat("text"):
            return None
        return _as_grid(self.env.games[0].observe(self.seat))

    def planes_after(self, action: int) -> np.ndarray | None:
        if not self._is_open:
            return None
        twin = self.env.games[0].fork(seed=0)
        twin.play(action)
        return _as_grid(twin.observe(self.seat))


class OpenSpielScene(Scene):
    """The scene of an OpenSpiel game."""

    def at_the_end(self, last_look: Look) -> Look:
        return last_look

    def planes(self) -> np.ndarray | None:
        return self._planes_of(openspiel_state(self.env, self.seat))

    def planes_after(self, action: int) -> np.ndarray | None:
        if not self._is_open:
            return None
        return self._planes_of(openspiel_state(self.env, self.seat).child(action))

    def _planes_of(self, state: Any) -> np.ndarray | None:
        game = self.env.game
        if not self._is_open or not game.get_type().provides_observation_tensor:
            return None
        shape = game.observation_tensor_shape()
        # The other tensors are tables of one-hot rows, and the game's text says more.
        is_board = len(shape) == 3 and max(shape[1:]) <= 2 * min(shape[1:])
        if not is_board or state.is_chance_node():
            return None
        return _as_grid(np.reshape(state.observation_tensor(self.seat), shape))


def scene_for(env: Any, seat: int, is_open: bool, render_mode: str | None) -> Scene:
    """The scene that suits this env."""
    kind = Scene
    if hasattr(env, "rules"):
        kind = PlainScene
    elif hasattr(env, "game"):
        kind = OpenSpielScene
    return kind(env, seat, is_open, render_mode)


def _grid_in(spec: BehaviorSpec, obs: Observations) -> np.ndarray | None:
    """The first part of one agent's observation that is a grid."""
    leaves = native_of(spec)["observations"]
    for leaf, part, batch in zip(leaves, spec.observations, obs, strict=True):
        shape = part.shape if part.kind == "image" else leaf["shape"]
        if leaf["type"] == "box" and (grid := _as_grid(batch[0].reshape(shape))) is not None:
            return grid
    return None


def _as_grid(values: np.ndarray) -> np.ndarray | None:
    if values.ndim not in (2, 3) or not all(side in SIDES for side in values.shape[-2:]):
        return None
    return values.reshape(-1, *values.shape[-2:]).astype(np.float32)
