"""The OpenSpiel `Policy` that `as_policy` returns. Importing this needs OpenSpiel."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from open_spiel.python import policy

from sparring.envs.spaces.openspiel_states import replay_history
from sparring.errors import InputError


class AgentPolicy(policy.Policy):
    """Answers OpenSpiel's questions with the probabilities of a trained agent."""

    def __init__(self, agent: Any, game: Any) -> None:
        super().__init__(game, list(range(game.num_players())))
        native = agent.spec.native or {}
        trained = native.get("openspiel")
        if trained is None:
            raise InputError(
                "as_policy needs an agent that was trained with the environment type openspiel."
            )

        same_name = trained["name"] == game.get_type().short_name
        same_actions = agent.spec.actions.choices == game.num_distinct_actions()
        if not (same_name and same_actions):
            raise InputError(
                f"This agent was trained on {trained['game']}, and cannot play {game}."
            )
        self._agent = agent

    def action_probabilities(self, state: Any, player_id: int | None = None) -> dict[int, float]:
        """Ask the agent how it would play.

        Args:
            state: A state of the game.
            player_id: The player to ask about. By default, the one who is to move.

        Returns:
            The probability of each legal action.

        Raises:
            InputError: No single player is to move, and `player_id` is None.
        """
        player = state.current_player() if player_id is None else player_id
        if player < 0:
            raise InputError("No single player is to move. At a simultaneous move, pass player_id.")
        legal = state.legal_actions(player)
        if not legal:
            return {}

        if self._agent.policy.memory_size:
            # OpenSpiel asks about states in any order, so the memory is built anew.
            self._agent.reset()
            for earlier in _earlier_decisions(state, player):
                self._agent.predict((earlier, player))

        of_all_actions = np.asarray(self._agent.probabilities((state, player)), np.float64)
        probabilities = of_all_actions[legal]
        probabilities = probabilities / probabilities.sum()
        return dict(zip(legal, probabilities.tolist(), strict=True))


def _earlier_decisions(state: Any, player: int) -> Iterator[Any]:
    """Yield each state on the way to this one in which the player had to move."""
    history = state.history()
    for earlier in replay_history(state.get_game(), history):
        is_present = len(earlier.history()) >= len(history)
        if is_present or earlier.is_chance_node():
            continue
        if earlier.legal_actions(player):
            yield earlier
