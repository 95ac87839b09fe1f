"""What each agent of a batched game has been paid, and how far it has come in its game."""

from collections.abc import Sequence

import numpy as np

from sparring.envs.base.results import ResultColumns
from sparring.envs.base.roles import Role
from sparring.specs import Side, State

_TABLES = ("returns", "pending", "has_decided", "is_out")


class Ledger:
    """Tables of the shape `[copies, agents]`.

    Attributes:
        returns: The sum of an agent's rewards since its game began.
        pending: Their sum since its last row.
        has_decided: Whether it has made a decision in this game.
        is_out: Whether its episode has ended. It stays out until its game does too.
    """

    def __init__(self, roles: Sequence[Role], copies: int) -> None:
        size = (copies, len(roles))
        self.returns = np.zeros(size)
        self.pending = np.zeros(size)
        self.has_decided = np.zeros(size, bool)
        self.is_out = np.zeros(size, bool)

        self._sides = [(role.behavior, role.team) for role in roles]
        self._members: dict[int, list[int]] = {}  # By team.
        for index, role in enumerate(roles):
            self._members.setdefault(role.team, []).append(index)

    def pay(self, rewards: np.ndarray) -> None:
        """Add the rewards of one step."""
        self.returns += rewards
        self.pending += rewards

    def settle(self, deciding: np.ndarray) -> np.ndarray:
        """Return the rewards for the rows of the agents that are `deciding`, and note those."""
        # A first decision closes no transition. Rewards from before it wait for the next row, so
        # that the transitions add up to the return.
        rewards = self.pending * (deciding & self.has_decided)
        self.pending -= rewards
        self.has_decided |= deciding
        return rewards

    def end_games(self, arenas: np.ndarray) -> ResultColumns:
        """Score each team by the mean return of its members, and clear these arenas."""
        returns = self.returns[arenas]
        scores = np.empty((len(arenas), len(self._members)))
        for column, members in enumerate(self._members.values()):
            scores[:, column] = returns[:, members].sum(axis=1) / len(members)
        results = ResultColumns(arenas, list(self._members), scores, self._unmoved(arenas))

        for name in _TABLES:
            getattr(self, name)[arenas] = 0
        return results

    def state_dict(self) -> State:
        """Return copies of the tables."""
        return {name: getattr(self, name).copy() for name in _TABLES}

    def load_state_dict(self, state: State) -> None:
        """Take the values that `state_dict` returned."""
        for name in _TABLES:
            getattr(self, name)[:] = state[name]

    def _unmoved(self, arenas: np.ndarray) -> dict[int, dict[int, tuple[Side, float]]]:
        """`Result.unmoved`, for those of these arenas that have such agents."""
        unmoved: dict[int, dict[int, tuple[Side, float]]] = {}
        rows, indices = (~self.has_decided[arenas]).nonzero()
        for arena, index in zip(arenas[rows].tolist(), indices.tolist(), strict=True):
            slot = arena * len(self._sides) + index
            paid = float(self.returns[arena, index])
            unmoved.setdefault(arena, {})[slot] = (self._sides[index], paid)
        return unmoved
