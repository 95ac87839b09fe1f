"""Recording rows as whole arrays while agents play, and sorting them once into a rollout."""

from collections.abc import Sequence

import numpy as np

from sparring.envs import DECIDING, TERMINATED, Agents
from sparring.experience.columns import INFO, join_columns, own_columns, unprefixed
from sparring.experience.rollout import ROW_COLUMNS, Rollout
from sparring.specs import Actions, BehaviorSpec, State

# What the networks take. A user's actor may give NumPy's default float64.
_DECISION_DTYPES = {"continuous": np.float32, "discrete": np.int64, "log_prob": np.float32}


class Recorder:
    """Gathers one learner's rows until they are cut into a `Rollout`.

    Attributes:
        spec: What the learner's agents see and do.
        transitions: How many transitions have been completed since the last cut.
        info_fields: The fields of `Agents.info` to record.
    """

    def __init__(self, spec: BehaviorSpec) -> None:
        self.spec = spec
        self.transitions = 0
        self.info_fields: Sequence[str] = ()
        self._chunks: list[dict[str, np.ndarray]] = []  # The columns of each call to `add`.

    def add(
        self,
        agents: Agents,
        follows: np.ndarray,
        tick: int,
        memory: np.ndarray,
        decision: tuple[Actions, np.ndarray] | None = None,
    ) -> None:
        """Record one row for each agent. The arrays are kept, not copied.

        Args:
            agents: Agents that all decided, or all ended.
            follows: bool `[agents]`. Whether the agent's previous decision was recorded too.
            tick: How many steps the env has taken.
            memory: `[agents, memory_size]`. The policy's memory before it saw these rows.
            decision: The actions and their log-probabilities. None for agents that ended.
        """
        count = len(agents)
        actions, log_prob = decision or self._blank_decision(count)
        chunk = {
            "slot": agents.slot,
            "group": agents.group,
            "status": agents.status,
            "reward": agents.reward,
            "group_reward": agents.group_reward,
            "follows": follows,
            "tick": np.full(count, tick),
            "memory": memory,
            "continuous": actions.continuous,
            "discrete": actions.discrete,
            "log_prob": log_prob,
        }
        for index, part in enumerate(agents.obs):
            chunk[f"obs_{index}"] = part
        if agents.mask is not None:
            chunk["mask"] = agents.mask
        if actions.columns or self.info_fields:
            chunk |= own_columns(actions, agents, self.info_fields)
        self._chunks.append(chunk)
        self.transitions += int(np.count_nonzero(follows))

    def cut(self, recording: np.ndarray | None = None) -> Rollout:
        """Hand over all rows, and keep a copy of the decisions that still wait for an outcome.

        Args:
            recording: bool `[slots]`. False for agents whose outcome will never come, as after a
                reset of the env. By default every outcome is expected.

        Returns:
            The rows since the last cut, and those that were kept then.
        """
        columns = self._join_chunks()
        order = _order_by_slot(columns["slot"])
        columns = {name: column.take(order, axis=0) for name, column in columns.items()}
        for name, dtype in _DECISION_DTYPES.items():
            columns[name] = columns[name].astype(dtype, copy=False)
        slot = columns["slot"]
        status = columns["status"]
        is_last_of_slot = np.append(slot[1:] != slot[:-1], True)
        is_transition = ~is_last_of_slot & np.roll(columns["follows"], -1)

        waiting = is_last_of_slot & (status == DECIDING)
        if recording is not None:
            waiting &= recording[slot]
        self._chunks = [{name: column[waiting] for name, column in columns.items()}]
        self.transitions = 0

        if "mask" in columns:
            columns["mask"][status != DECIDING] = True
        further = unprefixed(columns)
        for name in self.info_fields:  # The env may not have given one yet.
            further.setdefault(INFO + name, np.zeros(len(slot), np.float32))
        return Rollout(
            obs=tuple(columns[f"obs_{index}"] for index in range(len(self.spec.observations))),
            mask=columns.get("mask"),
            # A reward arrives with the row after the action that earned it.
            reward=np.roll(columns["reward"], -1) * is_transition,
            group_reward=np.roll(columns["group_reward"], -1) * is_transition,
            terminated=is_transition & (np.roll(status, -1) == TERMINATED),
            next=np.where(is_transition, np.arange(1, len(slot) + 1), -1),
            columns=further,
            **{name: columns[name] for name in ROW_COLUMNS},
        )

    def state_dict(self) -> State:
        """The rows that have not been handed over, and how many transitions they hold."""
        return {
            "transitions": int(self.transitions),
            "rows": self._join_chunks() if self._chunks else None,
        }

    def load_state_dict(self, state: State) -> None:
        """Replace all rows with those that `state_dict` gave."""
        self.transitions = state["transitions"]
        self._chunks = [] if state["rows"] is None else [dict(state["rows"])]

    def _blank_decision(self, count: int) -> tuple[Actions, np.ndarray]:
        """Zeros for the actions and log-probabilities of agents that ended."""
        spec = self.spec.actions
        continuous = np.zeros((count, spec.continuous), np.float32)
        discrete = np.zeros((count, len(spec.branches)), np.int64)
        return Actions(continuous, discrete), np.zeros(count, np.float32)

    def _join_chunks(self) -> dict[str, np.ndarray]:
        """Each column as one array. If some chunks have a mask, the others allow every choice."""
        chunks = self._chunks
        if any("mask" in chunk for chunk in chunks):
            for chunk in chunks:
                if "mask" not in chunk:
                    chunk["mask"] = np.ones((len(chunk["slot"]), self.spec.actions.choices), bool)
        return join_columns(chunks, [len(chunk["slot"]) for chunk in chunks])


def _order_by_slot(slot: np.ndarray) -> np.ndarray:
    """The rows by agent, and then by time."""
    # NumPy sorts integers of up to 16 bits by their digits, which is several times as quick.
    keys = slot.astype(np.min_scalar_type(slot.max(initial=0)))
    return np.argsort(keys, kind="stable")
