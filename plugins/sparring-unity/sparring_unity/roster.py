"""Which agents are in an episode, and their slots.

Sparring knows an agent by its slot, a small number that the agent keeps through an episode. Unity's
own ids cannot serve, since they repeat among players and grow without bound.
"""

from typing import NamedTuple, TypeAlias

from sparring_unity.messages import Message

# A player's index, Unity's key for a behavior and team, and Unity's id for the agent.
AgentKey: TypeAlias = tuple[int, str, int]


class AgentRow(NamedTuple):
    """One agent in one step. The numbers become the columns of `Agents` that have their names."""

    slot: int
    arena: int
    team: int
    group: int
    status: int
    info: Message  # What Unity has sent: the observations, the rewards and the mask.


class Roster:
    """Gives out the slots.

    An agent keeps its slot from one episode to the next, unless a newcomer takes it in between.
    There are therefore never more slots than agents at one time, even in a scene that spawns new
    agents for ever.

    Attributes:
        running: The latest decision of each agent that is in an episode.
    """

    def __init__(self) -> None:
        self.running: dict[AgentKey, AgentRow] = {}
        # The free slots, by the agent that had each last. The longest unused comes first.
        self._free_slots: dict[AgentKey, int] = {}

    def slot_of(self, agent: AgentKey) -> int:
        """Find the slot of an agent that decides. Put its row in `running` before the next call."""
        row = self.running.get(agent)
        if row is not None:
            return row.slot
        if not self._free_slots:
            return len(self.running)
        last_owner = agent if agent in self._free_slots else next(iter(self._free_slots))
        return self._free_slots.pop(last_owner)

    def end(self, agent: AgentKey) -> AgentRow | None:
        """End an agent's episode, and free its slot.

        Returns:
            The agent's last decision, or None if it has made none in this episode.
        """
        row = self.running.pop(agent, None)
        if row is not None:
            self._free_slots[agent] = row.slot
        return row
