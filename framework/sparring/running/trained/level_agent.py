"""A trained player that plays at one of five levels."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sparring.errors import InputError
from sparring.running.trained.game_agent import GameAgent
from sparring.running.trained.levels.level import FULL_STRENGTH
from sparring.running.trained.levels.players import Searching, Tempered
from sparring.running.trained.levels.record import level_of
from sparring.running.trained.levels.stored_game import FULL_BUDGET, StoredGame
from sparring.search.player import NO_SEARCH
from sparring.specs import Actor, NativeActor


class LevelAgent(GameAgent):
    """What `load_agent` returns for a level. `probabilities` are those of its unsearched moves."""

    def __init__(self, game: StoredGame, behavior: str, number: int, seed: int | None) -> None:
        level = level_of(game, number)
        budget = FULL_BUDGET if level.search_share else NO_SEARCH
        super().__init__(game.policies[behavior], seed, game.origin(behavior), budget)
        # A PettingZoo game need not have masks.
        self._warns_without_mask = game.saved[behavior].masked
        self._number = number
        self._search_share = level.search_share
        self._glance = Tempered(self.policy, level.temperature)

    def probabilities(
        self, observation: Any, info: Mapping[str, Any] | None = None, *, mask: Any = None
    ) -> np.ndarray:
        obs, allowed = self._encode(observation, info, mask)
        chances, _ = self._glance.chances(obs, allowed, self._memory)
        return chances[0]

    def _actor(self, deterministic: bool | None) -> Actor:
        return super()._actor(True) if self._takes_the_best(deterministic) else self._glance

    def _searcher(self, deterministic: bool | None) -> NativeActor:
        if self._takes_the_best(deterministic):
            return super()._searcher(True)
        return Searching(self._player, self._glance, self._search_share)

    def _takes_the_best(self, deterministic: bool | None) -> bool:
        if deterministic and self._number != FULL_STRENGTH:
            raise InputError(
                f"Level {self._number} makes its mistakes by drawing its moves. Leave out "
                "deterministic=True. For games that repeat, give load_agent a seed."
            )
        return bool(deterministic)
