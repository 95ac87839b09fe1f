"""What the agent would do in the person's seat, from nothing but what that seat may see."""

from typing import Any

import numpy as np
import torch
from torch import nn

from sparring.envs import Agents
from sparring.running.trained.levels.players import Tempered
from sparring.running.trained.levels.stored_game import StoredGame
from sparring.running.trained.values import value_network
from sparring.search.player import SearchPlayer

SHOWN_MOVES = 5


class Adviser:
    """Gives the value of a position and its best moves, with a search if the game allows one."""

    def __init__(self, game: StoredGame, search: SearchPlayer | None) -> None:
        self._game = game
        self._search = search
        self._values: dict[str, nn.Module | None] = {}  # By behavior.

    def advise(
        self, env: Any, behavior: str, agent: Agents, memory: np.ndarray | None
    ) -> dict[str, Any]:
        """The `value` and the `moves` for an agent that is to move. The best comes first."""
        if self._search is not None:
            return _searched(self._search, env.native_view(int(agent.slot[0])))

        policy = self._game.policies[behavior]
        if memory is None:
            memory = np.zeros((1, policy.memory_size), np.float32)
        (chances,), _ = Tempered(policy, 1.0).chances(agent.obs, agent.mask, memory)
        best = np.argsort(-chances, kind="stable")[:SHOWN_MOVES].tolist()
        moves = [{"action": move, "share": chances[move], "value": None} for move in best]
        legal = [move for move in moves if move["share"]]
        return {"searched": False, "value": self._value(behavior, agent), "moves": legal}

    def _value(self, behavior: str, agent: Agents) -> float | None:
        if behavior not in self._values:
            policy = self._game.policies[behavior]
            self._values[behavior] = value_network(policy, self._game.origin(behavior))
        network = self._values[behavior]
        if network is None:
            return None
        mask = None if agent.mask is None else torch.tensor(agent.mask)
        with torch.inference_mode():
            return network([torch.tensor(part) for part in agent.obs], mask).item()


def _searched(search: SearchPlayer, position: Any) -> dict[str, Any]:
    analysis = search.analyze(position, np.random.default_rng(0))
    visits = max(1, sum(move.visits for move in analysis.moves))
    moves = [
        {"action": move.action, "share": move.visits / visits, "value": move.value}
        for move in analysis.moves[:SHOWN_MOVES]
    ]
    return {"searched": True, "value": analysis.value, "moves": moves}
