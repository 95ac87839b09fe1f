"""Numbers the agents of all copies of a game."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from sparring.envs.base.roles import Role

# The first four columns of `Agents`: slot, arena, team and group.
SlotColumns: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class SlotLayout:
    """What is fixed about each slot. The slot of a game's agent i is `arena * len(roles) + i`.

    Attributes:
        roles: The agents of one game.
        arena: `[slots]`. The copy of the game that each slot is in.
        team: `[slots]`. Its team.
        group: `[slots]`. Its group, numbered through all copies, or 0 for none.
    """

    def __init__(self, roles: Sequence[Role], copies: int) -> None:
        self.roles = roles
        self.arena = np.repeat(np.arange(copies), len(roles))
        self.team = np.tile([role.team for role in roles], copies)

        group_in_game = np.tile([role.group for role in roles], copies)
        group_in_env = self.arena * group_in_game.max() + group_in_game
        self.group = np.where(group_in_game > 0, group_in_env, 0)

    def columns(self, slot: np.ndarray) -> SlotColumns:
        """Return these slots with their arenas, teams and groups."""
        return slot, self.arena[slot], self.team[slot], self.group[slot]

    def name(self, slot: int) -> str:
        """Name the agent in a slot, for a message."""
        arena, index = divmod(int(slot), len(self.roles))
        return f"{self.roles[index].name!r} in copy {arena} of the environment"
