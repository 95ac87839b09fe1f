"""Which agents are in an episode, and their slots."""

from typing import NamedTuple

from sparring_unity.messages import Message

# A player's index, Unity's key for a behavior and team, and an agent's id.
Identity = tuple[int, str, int]


class Row(NamedTuple):
    slot: int
    arena: int
    team: int
    group: int
    status: int
    info: Message


class Roster:
    """An agent keeps its slot from one episode to the next, unless a newcomer takes it in between.

    So there are never more slots than agents at one time, even in a scene that spawns new ones for ever.
    """

    def __init__(self) -> None:
        self.running: dict[Identity, Row] = {}  # The latest decision of each.
        self._resting: dict[Identity, int] = {}  # Slots, the longest unused first.

    def slot_of(self, agent: Identity) -> int:
        """For an agent that decides. Its row must go into `running` before the next call."""
        if row := self.running.get(agent):
            return row.slot
        if not self._resting:
            return len(self.running)
        return self._resting.pop(agent if agent in self._resting else next(iter(self._resting)))

    def end(self, agent: Identity) -> Row | None:
        """The agent's last decision, or None if it has made none in this episode."""
        if row := self.running.pop(agent, None):
            self._resting[agent] = row.slot
        return row
