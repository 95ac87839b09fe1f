"""Gathering one step's agents from all players, and turning them into arrays."""

from collections.abc import Sequence

import numpy as np

from sparring.envs import DECIDING, Agents
from sparring_unity.behaviors import BehaviorDecoder
from sparring_unity.messages import Message


class AgentRows:
    """The agents of one behavior in one step, which all decide or have all ended.

    They are kept as columns, since an object for each agent would cost more than decoding it.

    Attributes:
        arenas: The player of each agent.
        infos: What Unity has sent of each: the observations, the rewards and the mask.
    """

    def __init__(self) -> None:
        self.arenas: list[int] = []
        self.infos: list[Message] = []
        self._slots: list[int] = []
        self._teams: list[int] = []
        self._groups: list[int] = []
        self._statuses: list[int] = []

    def add(
        self,
        infos: Sequence[Message],
        slots: Sequence[int],
        groups: Sequence[int],
        arena: int,
        team: int,
        status: int,
    ) -> slice:
        """Add agents that share a player, a team and a status. Returns which rows they are."""
        start = len(self.infos)
        count = len(infos)
        self.infos += infos
        self._slots += slots
        self._groups += groups
        self.arenas += [arena] * count
        self._teams += [team] * count
        self._statuses += [status] * count
        return slice(start, start + count)

    def decode(self, decoder: BehaviorDecoder, rows: slice = slice(None)) -> Agents:
        """Turn all the rows, or some of them, into arrays.

        Raises:
            MalformedError: The data of one of these agents breaks the protocol.
        """
        infos = self.infos[rows]
        obs = decoder.observations(infos)
        rewards = decoder.rewards(infos)
        mask = decoder.mask(infos) if self._statuses[0] == DECIDING else None
        return Agents(
            slot=np.array(self._slots[rows], np.int64),
            arena=np.array(self.arenas[rows], np.int64),
            team=np.array(self._teams[rows], np.int64),
            group=np.array(self._groups[rows], np.int64),
            obs=obs,
            mask=mask,
            reward=rewards[0],
            group_reward=rewards[1],
            status=np.array(self._statuses[rows], np.int8),
        )
