"""Rows of experience as columns, sorted so that each agent's transitions lie side by side."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import attrs
import numpy as np

from sparring.envs import DECIDING
from sparring.experience.columns import join_columns
from sparring.specs import Observations

# The columns that describe a row itself, and those that describe what came of its action.
ROW_COLUMNS = ("memory", "continuous", "discrete", "log_prob", "status", "slot", "group", "tick")
OUTCOME_COLUMNS = ("reward", "group_reward", "terminated")


@attrs.frozen(eq=False, slots=False, kw_only=True)
class Rollout:
    """One row for each time that an agent decided or ended, sorted by agent and then by time.

    Row `i` is a transition if `next[i]` is not -1. A segment is a run of one agent's rows within
    one episode, and its last row is not a transition. That row holds either the episode's last
    observation, or a decision whose outcome is not known yet, which the next rollout repeats.

    Attributes:
        obs: One array `[rows, *shape]` for each of the behavior's observations.
        mask: bool `[rows, choices]`, True where a choice was allowed, and all True on an episode's
            last row. None if every choice was allowed on every row.
        memory: `[rows, memory_size]`. The policy's memory before it saw this row.
        continuous: `[rows, continuous]`. The continuous actions as drawn, before clipping.
        discrete: `[rows, branches]`. The choice from each discrete branch.
        log_prob: `[rows]`. The log-probability of the actions under the policy that took them.
        reward: `[rows]`. What this row's action earned, up to the agent's next row.
        group_reward: `[rows]`. What the agent's group earned in the same time.
        terminated: bool `[rows]`. Whether this row's action ended the episode. A time limit does
            not count.
        next: `[rows]`. The index of the row that followed this one, or -1.
        status: `[rows]`. The agent's status on this row: `DECIDING`, `TERMINATED` or `TRUNCATED`.
        slot: `[rows]`. The number that identifies the agent throughout its episode.
        group: `[rows]`. The agent's group, or 0 if it has none.
        tick: `[rows]`. How many steps the env had taken when it showed this row.
        columns: Further arrays `[rows, ...]` by name. They are what the actor gave as
            `Actions.columns`, and under `info/NAME` each of the trainer's `info_fields`, as it came
            with this row's observation. A row that lacks one has zeros.
    """

    obs: Observations
    mask: np.ndarray | None
    memory: np.ndarray
    continuous: np.ndarray
    discrete: np.ndarray
    log_prob: np.ndarray
    reward: np.ndarray
    group_reward: np.ndarray
    terminated: np.ndarray
    next: np.ndarray
    status: np.ndarray
    slot: np.ndarray
    group: np.ndarray
    tick: np.ndarray
    columns: Mapping[str, np.ndarray] = attrs.field(factory=dict)

    def __len__(self) -> int:
        """The number of rows, including those that are not transitions."""
        return len(self.next)

    @cached_property
    def transitions(self) -> np.ndarray:
        """The indices `[transitions]` of the rows that can be learned from."""
        return np.flatnonzero(self.next >= 0)

    @cached_property
    def position(self) -> np.ndarray:
        """Each row's place in its segment, counted from 0, as `[rows]`."""
        rows = np.arange(len(self))
        starts_segment = np.concatenate([[True], self.next[:-1] < 0])
        segment_start = np.maximum.accumulate(np.where(starts_segment, rows, 0))
        return rows - segment_start

    def sequences(self, length: int) -> np.ndarray:
        """Cut each segment into sequences, as a network with memory needs them.

        Args:
            length: The most rows that a sequence may have.

        Returns:
            The indices of all rows, as `[sequences, at most length]`. No sequence spans two
                segments, and a short one is padded at its end with -1.
        """
        place = self.position % length
        sequence = np.cumsum(place == 0) - 1
        table = np.full((sequence[-1] + 1, place.max() + 1), -1)
        table[sequence, place] = np.arange(len(self))
        return table

    def select(self, rows: np.ndarray) -> "Rollout":
        """Copy some rows into a rollout of their own.

        Args:
            rows: Indices `[rows]`, in which the rows of a segment follow each other.

        Returns:
            Those rows. One is a transition only if its successor comes right after it in `rows`.
        """
        is_transition = np.append(self.next[rows[:-1]] == rows[1:], False)[: len(rows)]
        return Rollout(
            obs=tuple(part.take(rows, axis=0) for part in self.obs),
            mask=None if self.mask is None else self.mask[rows],
            next=np.where(is_transition, np.arange(1, len(rows) + 1), -1),
            columns={name: column[rows] for name, column in self.columns.items()},
            **{name: getattr(self, name)[rows] for name in ROW_COLUMNS + OUTCOME_COLUMNS},
        )

    @classmethod
    def join(cls, parts: Sequence["Rollout"]) -> "Rollout":
        """Join rollouts as if they had never been cut apart.

        Args:
            parts: At least one rollout. Those that share a slot must come oldest first.

        Returns:
            One rollout of all their rows. A decision that waited for its outcome in one part and
                was repeated in the next appears once.
        """
        slot = np.concatenate([part.slot for part in parts])
        order = np.argsort(slot, kind="stable")

        slot = slot[order]
        tick = _join_column(parts, "tick", order)
        ends_segment = _join_column(parts, "next", order) < 0
        deciding = _join_column(parts, "status", order) == DECIDING
        same_as_next = np.append((slot[1:] == slot[:-1]) & (tick[1:] == tick[:-1]), False)
        repeated = ends_segment & deciding & same_as_next
        order = order[~repeated]

        parts_by_observation = zip(*(part.obs for part in parts), strict=True)
        is_transition = _join_column(parts, "next", order) >= 0
        columns = join_columns([part.columns for part in parts], [len(part) for part in parts])
        return cls(
            obs=tuple(np.concatenate(arrays)[order] for arrays in parts_by_observation),
            mask=_join_masks(parts, order),
            next=np.where(is_transition, np.arange(1, len(order) + 1), -1),
            columns={name: column[order] for name, column in columns.items()},
            **{name: _join_column(parts, name, order) for name in ROW_COLUMNS + OUTCOME_COLUMNS},
        )


def _join_column(parts: Sequence[Rollout], name: str, order: np.ndarray) -> np.ndarray:
    return np.concatenate([getattr(part, name) for part in parts]).take(order, axis=0)


def _join_masks(parts: Sequence[Rollout], order: np.ndarray) -> np.ndarray | None:
    """A part without a mask allows every choice. If no part has one, neither has the result."""
    widths = [part.mask.shape[1] for part in parts if part.mask is not None]
    if not widths:
        return None
    masks = [
        np.ones((len(part), widths[0]), bool) if part.mask is None else part.mask for part in parts
    ]
    return np.concatenate(masks)[order]
