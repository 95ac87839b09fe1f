"""A trained agent as an OpenSpiel Policy. Importing this needs OpenSpiel."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from open_spiel.python import policy

from sparring.envs.spaces.codec import replay
from sparring.errors import InputError


class AgentPolicy(policy.Policy):
    def __init__(self, agent: Any, game: Any) -> None:
        super().__init__(game, list(range(game.num_players())))
        trained = (agent.spec.native or {}).get("openspiel")
        if trained is None:
            raise InputError(
                "as_policy needs an agent that was trained with the environment type openspiel."
            )
        if (trained["name"], agent.spec.actions.choices) != (
            game.get_type().short_name,
            game.num_distinct_actions(),
        ):
            raise InputError(
                f"This agent was trained on {trained['game']}, and cannot play {game}."
            )
        self._agent = agent

    def action_probabilities(self, state: Any, player_id: int | None = None) -> dict[int, float]:
        player = state.current_player() if player_id is None else player_id
        if player < 0:
            raise InputError("No single player is to move. At a simultaneous move, pass player_id.")
        legal = state.legal_actions(player)
        if not legal:
            return {}
        if (
            self._agent.policy.memory_size
        ):  # OpenSpiel asks about states in any order, so the memory is built anew.
            self._agent.reset()
            for earlier in _earlier_decisions(state, player):
                self._agent.predict((earlier, player))
        chances = np.asarray(self._agent.probabilities((state, player)), np.float64)[legal]
        return dict(zip(legal, (chances / chances.sum()).tolist(), strict=True))


def _earlier_decisions(state: Any, player: int) -> Iterator[Any]:
    history = state.history()
    for earlier in replay(state.get_game(), history):
        if (
            len(earlier.history()) < len(history)
            and not earlier.is_chance_node()
            and earlier.legal_actions(player)
        ):
            yield earlier
