"""A trained player of a game that can be searched."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sparring.envs.spaces.native import game_of
from sparring.errors import InputError
from sparring.nn import Policy
from sparring.running.trained.agent import PolicyAgent
from sparring.running.trained.searching import Origin, search_player
from sparring.search.player import Analysis, Budget, SearchPlayer
from sparring.specs import NativeActor
from sparring.training.restore import plays_greedily
from sparring.training.threads import one_thread


class GameAgent(PolicyAgent):
    """What `load_agent` returns for a plain class or an OpenSpiel game. It can search.

    With a budget, `predict` and `predict_batch` search before they move. They then take positions,
    which are the user's objects or OpenSpiel's states, and leave them unchanged. With
    `deterministic=False` they draw among the moves that are nearly as good as the best.
    `probabilities` are always the network's own.
    """

    def __init__(self, policy: Policy, seed: int | None, origin: Origin, budget: Budget) -> None:
        super().__init__(policy, seed, masked=True, greedy=plays_greedily(origin.saved))
        self._origin = origin
        self._budget = budget
        if budget.searches:
            self._player.warm_up()

    def predict(
        self,
        observation: Any,
        info: Mapping[str, Any] | None = None,
        *,
        mask: Any = None,
        deterministic: bool | None = None,
    ) -> Any:
        if not self._budget.searches:
            return super().predict(observation, info, mask=mask, deterministic=deterministic)
        return int(self._search([observation], mask, deterministic)[0])

    def predict_batch(
        self,
        observations: Any,
        infos: Any = None,
        *,
        masks: Any = None,
        episode_starts: Any = None,
        deterministic: bool | None = None,
    ) -> Any:
        if not self._budget.searches:
            options = {"masks": masks, "episode_starts": episode_starts}
            return super().predict_batch(
                observations, infos, deterministic=deterministic, **options
            )
        if not isinstance(observations, list) or not observations:
            raise InputError("A search takes a list of positions, which may not be empty.")
        return self._search(observations, masks, deterministic)

    def analyze(self, position: Any) -> Analysis:
        """Say who is ahead in a position, and rank its moves.

        Args:
            position: The user's game object, or an OpenSpiel state. It is left unchanged.

        Returns:
            What a search with the agent's budget finds. Without a budget, it is the network's own
                value, and the moves in the order of their probabilities.

        Raises:
            InputError: The game is over or cannot be searched, or the run has learned no values.
        """
        self._check_position(position)
        with one_thread():
            return self._player.analyze(position, self._rng)

    @functools.cached_property
    def _player(self) -> SearchPlayer:
        return search_player(self.policy, self._origin, self._budget)

    def _search(
        self, positions: Sequence[Any], masks: Any, deterministic: bool | None
    ) -> np.ndarray:
        if masks is not None:
            raise InputError("A search takes the legal moves from the game, so it takes no mask.")
        for position in positions:
            self._check_position(position)
        searcher = self._searcher(deterministic)
        with one_thread():
            return searcher.choose(positions, None, self._rng).discrete[:, 0]

    def _searcher(self, deterministic: bool | None) -> NativeActor:
        self._player.deterministic = self._is_greedy(deterministic)
        return self._player

    def _check_position(self, position: Any) -> None:
        if game_of(self.spec) is None:  # Only a plugin's simulator knows what its states are.
            return
        if not hasattr(position, "legal_actions"):
            raise InputError(
                "A search needs the game itself, or an OpenSpiel state, and not "
                f"{type(position).__name__}. An observation cannot be played on."
            )
        self._codec.encode(position)  # This refuses another game, and one that is over.
