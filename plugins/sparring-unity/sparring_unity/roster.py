"""Which agents are in an episode, and their slots.

Sparring knows an agent by its slot, a small number that the agent keeps through an episode. Unity's
own ids cannot serve, since they repeat among players and grow without bound.
"""

from collections.abc import Sequence
from typing import TypeAlias

from sparring_unity.messages import Message

# A player's index, Unity's key for a behavior and team, and Unity's id for the agent.
AgentKey: TypeAlias = tuple[int, str, int]


class Roster:
    """Gives out the slots.

    An agent keeps its slot from one episode to the next, unless a newcomer takes it in between.
    There are therefore never more slots than agents at one time, even in a scene that spawns new
    agents for ever.

    Attributes:
        running: For each agent that is in an episode, the info of its latest decision.
    """

    def __init__(self) -> None:
        self.running: dict[AgentKey, Message] = {}
        self._slots: dict[AgentKey, int] = {}  # Those of the running agents.
        # The free slots, by the agent that had each last. The longest unused comes first.
        self._free_slots: dict[AgentKey, int] = {}

    def decide(self, arena: int, key: str, infos: Sequence[Message]) -> list[int]:
        """Note that these agents of one player and key ask for a decision. Returns their slots."""
        agents = [(arena, key, info.id) for info in infos]
        self.running.update(zip(agents, infos, strict=True))
        slots = self._slots
        return [slots[agent] if agent in slots else self._give_slot(agent) for agent in agents]

    def end(self, agent: AgentKey) -> tuple[int, Message]:
        """End a running agent's episode, and free its slot.

        Returns:
            That slot, and the info of the agent's last decision.
        """
        slot = self._slots.pop(agent)
        self._free_slots[agent] = slot
        return slot, self.running.pop(agent)

    def _give_slot(self, agent: AgentKey) -> int:
        if self._free_slots:
            last_owner = agent if agent in self._free_slots else next(iter(self._free_slots))
            slot = self._free_slots.pop(last_owner)
        else:
            slot = len(self._slots)
        self._slots[agent] = slot
        return slot
