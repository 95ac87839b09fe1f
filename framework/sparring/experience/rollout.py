"""Rows of experience: recorded as whole arrays, and sorted once into transitions."""

from collections.abc import Sequence
from functools import cached_property

import attrs
import numpy as np

from sparring.envs import DECIDING, TERMINATED, Agents
from sparring.specs import Actions, BehaviorSpec, Observations, State


@attrs.frozen(eq=False, slots=False, kw_only=True)
class Rollout:
    """One row for each time that an agent decided or ended, sorted by agent and then by time.

    Row i is a transition if `next[i]` is not -1. The other rows end a segment: they hold an episode's last observation,
    or a decision whose outcome is not known yet, which the next rollout repeats.
    """

    obs: Observations
    mask: np.ndarray | None  # bool [rows, choices]; all True on an episode's last row.
    memory: np.ndarray  # [rows, memory_size]: the policy's, before it saw this row.
    continuous: np.ndarray  # As drawn, before clipping.
    discrete: np.ndarray
    log_prob: np.ndarray
    reward: np.ndarray  # What this row's action earned, up to the agent's next row.
    group_reward: np.ndarray
    terminated: np.ndarray  # bool: this row's action ended the episode, and not by a time limit.
    next: np.ndarray  # The row that followed this one, or -1.
    status: np.ndarray  # The agent's, on this row.
    slot: np.ndarray
    group: np.ndarray
    tick: np.ndarray  # How many steps the env had taken when it showed this row.

    def __len__(self) -> int:
        return len(self.next)

    @cached_property
    def transitions(self) -> np.ndarray:
        """The indices of the rows that can be learned from."""
        return np.flatnonzero(self.next >= 0)

    @cached_property
    def position(self) -> np.ndarray:
        """[rows]: each row's place in its segment, from 0."""
        rows = np.arange(len(self))
        opens = np.concatenate([[True], self.next[:-1] < 0])
        return rows - np.maximum.accumulate(np.where(opens, rows, 0))

    def sequences(self, length: int) -> np.ndarray:
        """All rows, as [sequences, at most `length`] indices. No sequence spans two segments; -1 pads its end."""
        place = self.position % length
        sequence = np.cumsum(place == 0) - 1
        table = np.full((sequence[-1] + 1, place.max() + 1), -1)
        table[sequence, place] = np.arange(len(self))
        return table

    @classmethod
    def join(cls, parts: Sequence["Rollout"]) -> "Rollout":
        """One rollout of all these rows, as if they had never been cut. The parts of any one slot come oldest first."""
        slot = np.concatenate([part.slot for part in parts])
        order = np.argsort(slot, kind="stable")

        def column(name: str) -> np.ndarray:
            return np.concatenate([getattr(part, name) for part in parts]).take(order, axis=0)

        slot = slot[order]
        tick = column("tick")
        waits = (column("next") < 0) & (column("status") == DECIDING)
        repeated = waits & np.append((slot[1:] == slot[:-1]) & (tick[1:] == tick[:-1]), False)
        order = order[~repeated]

        mask = None
        if widths := [part.mask.shape[1] for part in parts if part.mask is not None]:
            masks = [
                np.ones((len(part), widths[0]), bool) if part.mask is None else part.mask
                for part in parts
            ]
            mask = np.concatenate(masks)[order]
        return cls(
            obs=tuple(
                np.concatenate(same)[order]
                for same in zip(*(part.obs for part in parts), strict=True)
            ),
            mask=mask,
            next=np.where(column("next") >= 0, np.arange(1, len(order) + 1), -1),
            **{
                name: column(name) for name in (*_UNCHANGED, "reward", "group_reward", "terminated")
            },
        )


class Recorder:
    """Gathers one learner's rows until they are cut into a Rollout."""

    def __init__(self, spec: BehaviorSpec) -> None:
        self.spec = spec
        self.transitions = 0
        self._chunks: list[dict[str, np.ndarray]] = []

    def add(
        self,
        agents: Agents,
        follows: np.ndarray,
        tick: int,
        memory: np.ndarray,
        decision: tuple[Actions, np.ndarray] | None = None,
    ) -> None:
        """`follows` marks the agents whose previous decision was recorded too. Agents that ended have no `decision`."""
        count = len(agents)
        actions = self.spec.actions
        if decision is None:
            idle = Actions(
                np.zeros((count, actions.continuous), np.float32),
                np.zeros((count, len(actions.branches)), np.int64),
            )
            decision = idle, np.zeros(count, np.float32)
        chunk = {
            "slot": agents.slot,
            "group": agents.group,
            "status": agents.status,
            "reward": agents.reward,
            "group_reward": agents.group_reward,
            "follows": follows,
            "tick": np.full(count, tick),
            "memory": memory,
            "continuous": decision[0].continuous,
            "discrete": decision[0].discrete,
            "log_prob": decision[1],
        }
        for index, part in enumerate(agents.obs):
            chunk[f"obs_{index}"] = part
        if agents.mask is not None:
            chunk["mask"] = agents.mask
        self._chunks.append(chunk)
        self.transitions += int(np.count_nonzero(follows))

    def cut(self, recording: np.ndarray | None = None) -> Rollout:
        """Hand over all rows, and keep those of the agents that still wait for an outcome.

        `recording` (bool, by slot) is False for agents whose outcome will never come, as after a reset of the env.
        """
        columns = self._joined()
        order = np.argsort(columns["slot"], kind="stable")
        columns = {name: column.take(order, axis=0) for name, column in columns.items()}
        slot = columns["slot"]
        status = columns["status"]
        is_last = np.append(slot[1:] != slot[:-1], True)
        is_transition = ~is_last & np.roll(columns["follows"], -1)

        waiting = is_last & (status == DECIDING) & (True if recording is None else recording[slot])
        self._chunks = [{name: column[waiting] for name, column in columns.items()}]
        self.transitions = 0

        if "mask" in columns:
            columns["mask"][status != DECIDING] = True
        return Rollout(
            obs=tuple(columns[f"obs_{index}"] for index in range(len(self.spec.observations))),
            mask=columns.get("mask"),
            # A reward arrives with the row after the action that earned it.
            reward=np.roll(columns["reward"], -1) * is_transition,
            group_reward=np.roll(columns["group_reward"], -1) * is_transition,
            terminated=is_transition & (np.roll(status, -1) == TERMINATED),
            next=np.where(is_transition, np.arange(1, len(slot) + 1), -1),
            **{name: columns[name] for name in _UNCHANGED},
        )

    def _joined(self) -> dict[str, np.ndarray]:
        if any("mask" in chunk for chunk in self._chunks):
            for chunk in self._chunks:
                if "mask" not in chunk:
                    chunk["mask"] = np.ones((len(chunk["slot"]), self.spec.actions.choices), bool)
        return {
            name: np.concatenate([chunk[name] for chunk in self._chunks])
            for name in self._chunks[0]
        }

    def state_dict(self) -> State:
        return {
            "transitions": int(self.transitions),
            "rows": self._joined() if self._chunks else None,
        }

    def load_state_dict(self, state: State) -> None:
        self.transitions = state["transitions"]
        self._chunks = [] if state["rows"] is None else [dict(state["rows"])]


_UNCHANGED = ("memory", "continuous", "discrete", "log_prob", "status", "slot", "group", "tick")
