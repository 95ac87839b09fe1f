"""What all tables of one run share: its game, its players, and each seat's board."""

import contextlib
import threading
from collections.abc import Iterator

from sparring import fastpath
from sparring.envs.base.introspection import metadata_of
from sparring.running.trained.levels.level import FULL_STRENGTH, LEVELS, SIMULATIONS
from sparring.running.trained.levels.record import level_of
from sparring.running.trained.levels.stored_game import StoredGame
from sparring.search.player import Budget
from sparring.selfplay import Player
from sparring.tools.play.openness import hides_nothing
from sparring.tools.play.seats import behavior_of_each_seat
from sparring.tools.play.web.advice import Adviser
from sparring.tools.play.web.board import Board, learn_board
from sparring.tools.play.web.scene import Scene, scene_for

# In a slow game the time counts first, so that the page still answers within a second.
BUDGET = Budget(simulations=SIMULATIONS, seconds=0.7)


class Venue:
    """Opens the run's env once, to see what kind of game it is.

    Attributes:
        game: The run.
        roles: Who sits in each seat.
        behaviors: The behavior of each.
        is_open: Whether nothing is hidden.
        levels: Those that can be played.
        adviser: Gives hints.
    """

    def __init__(self, game: StoredGame) -> None:
        self.game = game
        with game.opened(copies=1) as env:
            self.roles = list(env.roles)
            self.behaviors = behavior_of_each_seat(env)
            self.is_open = hides_nothing(env)
            metadata = metadata_of(env.envs[0]) if hasattr(env, "envs") else {}
        modes = [mode for mode in ("rgb_array", "ansi") if mode in metadata.get("render_modes", ())]
        self._render_mode = modes[0] if modes and self.is_open else None
        self.levels = LEVELS if len(game.teams) > 1 else (FULL_STRENGTH,)

        self._search = game.search(BUDGET) if game.searches else None
        if self._search is not None:
            self._search.warm_up()
        self.adviser = Adviser(game, self._search)
        self._players: dict[int, Player] = {}  # By level.
        self._boards: dict[int, Board | None] = {}  # By seat.
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Each request has a thread of its own, and they take turns at the networks."""
        with self._lock, fastpath.switched(self.game.config.torch_settings.fast_path):
            yield

    @contextlib.contextmanager
    def scene(self, seat: int) -> Iterator[Scene]:
        """A new env, as a seat sees it."""
        with self.game.opened(1, self._render_mode) as env:
            yield scene_for(env, seat, self.is_open, self._render_mode)

    def player(self, level: int) -> Player:
        """The run at a level. The first below full strength may have to be calibrated."""
        if level not in self._players:
            self._players[level] = self.game.player(level_of(self.game, level), self._search)
        return self._players[level]

    def board(self, seat: int) -> Board | None:
        """How the seat's grid is drawn and clicked, if it has one."""
        if seat not in self._boards:
            with self.scene(seat) as scene:
                self._boards[seat] = learn_board(scene)
        return self._boards[seat]
