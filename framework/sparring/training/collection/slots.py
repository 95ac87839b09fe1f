"""What the collector knows of each agent during its episode."""

from collections.abc import Sequence

import numpy as np

from sparring.envs import Agents
from sparring.specs import State
from sparring.training.collection.plan import Episodes

VACANT = -1  # In place of an actor's index, for a slot that is between episodes.

COLUMNS = (
    "actor",
    "arena",
    "group",
    "began_at",
    "recorded",
    "length",
    "reward",
    "group_reward",
    "memory",
)


def scored_reward(agents: Agents) -> np.ndarray:
    """The rewards `[agents]` that count in a score: those from beneath the env's wrappers."""
    return agents.reward if agents.own_reward is None else agents.own_reward


class Slots:
    """Columns with one entry for each slot, which is the number that the env gives an agent.

    The columns grow as agents with higher slots appear.

    Attributes:
        names: The names of the present plan's actors.
        actor: Who plays the agent, as an index into `names`, or `VACANT`.
        arena: The copy of the env that the agent is in.
        group: Its group, or 0 if it has none.
        began_at: The collector's tick at its first decision.
        recorded: Whether its latest decision was recorded for a learner.
        length: How many decisions it has made.
        reward: The sum of its own rewards so far, in the env's own units.
        group_reward: The sum of its group's rewards so far.
        memory: `[slots, width]`, as wide as the widest actor's memory.
    """

    def __init__(self) -> None:
        self.names: list[str] = []
        self.actor = np.zeros(0, np.int64)
        self.arena = np.zeros(0, np.int64)
        self.group = np.zeros(0, np.int64)
        self.began_at = np.zeros(0, np.int64)
        self.recorded = np.zeros(0, bool)
        self.length = np.zeros(0, np.int64)
        self.reward = np.zeros(0)
        self.group_reward = np.zeros(0)
        self.memory = np.zeros((0, 0), np.float32)

    def set_actors(self, names: Sequence[str], memory_size: int) -> None:
        """Make `actor` index a new list of names, and make room for memories of this size.

        Raises:
            ValueError: `names` lacks an actor that is in the middle of an episode.
        """
        if names != self.names:
            dropped = self.seated() - set(names)
            if dropped:
                raise ValueError(
                    f"The plan drops {', '.join(sorted(dropped))} in the middle of a game."
                )
            new_indices = [names.index(name) if name in names else VACANT for name in self.names]
            # VACANT is -1, so as an index it reads the entry that is added at the end.
            self.actor = np.array([*new_indices, VACANT])[self.actor]
            self.names = list(names)

        missing_width = memory_size - self.memory.shape[1]
        if missing_width > 0:
            self.memory = np.pad(self.memory, [(0, 0), (0, missing_width)])

    def actors_of(self, slots: np.ndarray) -> np.ndarray:
        """A copy of `actor` at these slots. The columns grow if a slot is new."""
        try:
            return self.actor[slots]
        except IndexError:
            self._add_slots(slots.max() + 1)
            return self.actor[slots]

    def add_rewards(self, agents: Agents) -> None:
        """Add what these agents were paid to their sums."""
        self.reward[agents.slot] += scored_reward(agents)
        if np.count_nonzero(agents.group_reward):  # Most envs never pay a group.
            self.group_reward[agents.slot] += agents.group_reward

    def held_by(self, name: str) -> np.ndarray:
        """The slots whose agents this actor is playing."""
        return np.flatnonzero(self.actor == self.names.index(name))

    def seated(self) -> set[str]:
        """The names of the actors that are playing an agent."""
        indices = set(self.actor.tolist()) - {VACANT}
        return {self.names[index] for index in indices}

    def vacate(self, slots: np.ndarray, is_success: np.ndarray | None = None) -> Episodes:
        """End these agents' episodes, and return what they came to.

        `is_success` is that field of their last infos, with NaN for an agent that lacks it.
        """
        success = np.full(len(slots), np.nan) if is_success is None else np.sign(abs(is_success))
        episodes = Episodes(
            slot=slots,
            arena=self.arena[slots],
            grouped=self.group[slots] != 0,
            reward=self.reward[slots],
            group_reward=self.group_reward[slots],
            length=self.length[slots],
            success=success,
        )
        self.actor[slots] = VACANT
        self.length[slots] = 0
        self.begin_life(slots)
        return episodes

    def begin_life(self, slots: np.ndarray) -> None:
        """Cut these agents' next decisions off from their earlier ones."""
        self.recorded[slots] = False
        if self.memory.size:
            self.memory[slots] = 0

    def state_dict(self) -> State:
        """The names and every column, not copied."""
        return {name: getattr(self, name) for name in ("names", *COLUMNS)}

    def load_state_dict(self, state: State) -> None:
        """Take copies of what `state_dict` returned."""
        for name, value in state.items():
            setattr(self, name, value.copy())

    def _add_slots(self, count: int) -> None:
        old_count = len(self.actor)
        for name in COLUMNS:
            column = getattr(self, name)
            blank = np.zeros((count, *column.shape[1:]), column.dtype)
            setattr(self, name, np.concatenate([column, blank]))
        self.actor[old_count:] = VACANT
