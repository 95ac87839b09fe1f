"""Plays a game that is a plain class."""

from collections.abc import Callable, Mapping
from typing import Any

import attrs

from sparring.builtin.environments import PlainGameSettings
from sparring.config import Sampler
from sparring.envs.base.arenas import ArenaEnv, Shard
from sparring.envs.base.roles import assign_roles
from sparring.envs.base.tensor_rows import TensorRows
from sparring.envs.game.spec import describe_game
from sparring.envs.notices import logger
from sparring.envs.protocol import TERMINATED, TRUNCATED
from sparring.errors import TrainerConfigError
from sparring.games.plain import PlainSimulator
from sparring.games.rules import Playthrough, Rules
from sparring.games.simulator import (
    HIDDEN,
    MOST_MOVES,
    SEVERAL_BEHAVIORS,
    Simulator,
    unsearchable_error,
)

MOST_DEALS = 100  # In a row that are over before anyone moves.


class GameEnv(ArenaEnv):
    """Copies of a game: one of the user's objects for each arena, and one slot for each player.

    Attributes:
        rules: The game's class, with what holds for all its games.
        games: By arena, the game that is being played.
    """

    _rows_class = TensorRows

    def __init__(
        self,
        factory: Callable[..., Any],
        settings: PlainGameSettings,
        render_mode: str | None,
        shard: Shard,
    ) -> None:
        self.rules = Rules(factory, settings.args, getattr(factory, "__name__", settings.id))
        spec = describe_game(self.rules, settings)
        names = [f"player_{player}" for player in range(self.rules.players)]
        roles = assign_roles(dict.fromkeys(names), settings.agents, rivals=True)
        behaviors = dict.fromkeys(role.behavior for role in roles)
        self._obstacle = None if len(behaviors) == 1 else SEVERAL_BEHAVIORS
        if not self.rules.perfect_information:
            self._obstacle = HIDDEN
        if self._obstacle is None:
            spec = attrs.evolve(spec, players=self.rules.players)
        super().__init__(roles, dict.fromkeys(behaviors, spec), shard)

        self.games: dict[int, Playthrough] = {}
        self._spec = spec
        self._draws_pictures = render_mode == "rgb_array"
        self._deals = 0
        self._has_cut_a_game = False

    def simulator(self) -> Simulator:
        if self._obstacle is not None:
            raise unsearchable_error(self.rules.name, self._obstacle)
        return PlainSimulator(self._spec, self.rules.symmetries())

    def set_parameters(self, values: Mapping[str, Sampler]) -> None:
        if values:
            raise TrainerConfigError(
                f"environment_parameters.{next(iter(values))}: a game cannot change during a run. "
                "Give its constructor's arguments under environment.args."
            )

    def native_view(self, slot: int) -> Any:
        """Return a copy of the user's object."""
        return self.games[int(slot) // self._agents_per_arena].copy()

    def render(self, arena: int) -> Any:
        game = self.games[arena]
        return game.picture() if self._draws_pictures else game.call(str, game.game)

    def close(self) -> None:
        self.games = {}

    def _begin(self, arena: int) -> None:
        self.games[arena] = self.rules.start(self._episode_seed(arena))
        self._deals += 1
        if self._deals > MOST_DEALS:
            self.games[arena].fail(
                "Every game is over at its start. returns must give None until the end."
            )
        self._advance(arena)

    def _play(self, slots: list[int], actions: list[Any]) -> None:
        for slot, action in zip(slots, actions, strict=True):
            arena = slot // self._agents_per_arena
            self.games[arena].play(action)
            self._advance(arena)

    def _advance(self, arena: int) -> None:
        """Ask whoever is next, or end the game."""
        game = self.games[arena]
        returns = game.returns()
        if returns is not None:
            self._finish(arena, returns, TERMINATED)
        elif len(game.moves) >= MOST_MOVES:
            self._warn_of_cut()
            self._finish(arena, [0.0] * self._agents_per_arena, TRUNCATED)
        else:
            self._deals = 0
            player = game.player()
            slot = arena * self._agents_per_arena + player
            self._request_decision(slot, game.observe(player), game.legal_actions())

    def _warn_of_cut(self) -> None:
        if not self._has_cut_a_game:
            logger.warning("A game had not ended after %d moves. Such games are draws.", MOST_MOVES)
        self._has_cut_a_game = True

    def _finish(self, arena: int, returns: list[float], status: int) -> None:
        game = self.games[arena]
        info = self._returns_info(returns)
        for player, reward in enumerate(returns):
            slot = arena * self._agents_per_arena + player
            self._add_reward(slot, reward)
            self._end_agent(slot, game.observe(player), status, info)
        self._end_game(arena)
