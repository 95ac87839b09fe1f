"""Who was in a group at each row of a rollout, and what the group went on to earn."""

import numpy as np

from sparring.envs import DECIDING, TERMINATED
from sparring.experience.returns import discounted_sums
from sparring.experience.rollout import Rollout


class Groups:
    """The groups of one rollout. Members may decide at their own pace, join and leave; a loner is a group of one.

    - `members` [rows, largest group]: the row itself, then each group-mate's latest row, padded with -1.
    - `moment` [rows]: a label, from 0, shared by the rows of one group and tick.
    - `successor` [rows]: the row that a return goes on with, or -1. An agent that leaves is succeeded by a mate.
    - `reward` [rows]: all members' own rewards and one copy of the group reward, from the row to its successor.
    - `carried`: payments that waiting agents have not been credited with. Give it to the next rollout's Groups.
    """

    def __init__(self, rollout: Rollout, carried: np.ndarray | None = None) -> None:
        self.rollout = rollout
        self._group = np.where(rollout.group == 0, -1 - rollout.slot, rollout.group)
        self._ticks = int(rollout.tick.max()) + 1
        self.moment = np.unique(self._group * self._ticks + rollout.tick, return_inverse=True)[1]
        self.members = self._find_members()
        self.successor, group_reward = self._find_successors()
        own_rewards, self.carried = self._sum_own_rewards(
            np.zeros((0, 3)) if carried is None else carried
        )
        self.reward = (own_rewards + group_reward).astype(np.float32)

    def returns(
        self,
        reward: np.ndarray,
        value: np.ndarray,
        gamma: float,
        lambd: float,
        horizon: int | None = None,
    ) -> np.ndarray:
        """G = reward + gamma ((1 - lambd) value' + lambd G'), along `successor`. All are [rows].

        Where nothing follows, G is the value, or 0 if the group's episode terminated. Every `horizon` steps the
        value is trusted alone.
        """
        rollout = self.rollout
        following = self.successor
        goes_on = following >= 0
        value = np.where(rollout.status == TERMINATED, 0, value)
        trace = np.full(len(rollout), lambd)
        if horizon is not None:
            trace[(rollout.position + 1) % horizon == 0] = 0
        # A leaver's last row is no decision: the return passes through it, neither discounted nor estimated.
        passes = (goes_on & (rollout.status != DECIDING))[following]
        trace[passes] = 1
        discount = np.where(passes | (rollout.tick[following] < rollout.tick), 1.0, gamma) * goes_on
        term = np.where(goes_on, reward + discount * (1 - trace) * value[following], value)
        return discounted_sums(term, discount * trace, following).astype(np.float32)

    def _find_members(self) -> np.ndarray:
        rollout = self.rollout
        rows = np.arange(len(self.rollout))[:, None]
        deciding = rollout.status == DECIDING
        time = 2 * rollout.tick + deciding  # Within a tick, old episodes end before new ones begin.

        # A seat is a slot in a group. They are numbered so that each group's lie side by side.
        slots = int(rollout.slot.max()) + 1
        seats, seat = np.unique(self._group * slots + rollout.slot, return_inverse=True)
        first, end = (
            np.searchsorted(seats // slots, self._group, side) for side in ("left", "right")
        )
        asked = first[:, None] + np.arange((end - first).max())  # [rows, seats of the group]

        order = np.lexsort((time, seat))
        span = 2 * self._ticks
        latest = order[
            np.searchsorted((seat * span + time)[order], asked * span + time[:, None], "right") - 1
        ]
        found = (
            (asked < end[:, None])
            & (seat[latest] == asked)
            & (time[latest] <= time[:, None])
            & (latest != rows)
        )
        after = rollout.next[latest]
        playing = deciding[latest] & (
            (after < 0) | (time[after] > time[:, None])
        )  # Else it moved to another group.
        ends_too = time[latest] == time[:, None]
        mates = -np.sort(-np.where(found & (playing | ends_too), latest, -1))
        return np.hstack([rows, mates[:, : (mates >= 0).sum(1).max()]])

    def _find_successors(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's successor, and the group reward that is paid on the way there."""
        rollout = self.rollout
        successor = rollout.next.copy()
        group_reward = rollout.group_reward.copy()
        ended = rollout.transitions[rollout.status[rollout.transitions + 1] != DECIDING] + 1
        mates = self.members[ended]
        survives = (mates >= 0) & (rollout.status[mates] == DECIDING)
        leavers, mates, survives = (part[survives.any(1)] for part in (ended, mates, survives))
        heirs = mates[
            np.arange(len(mates)), (survives * (1 + (rollout.next[mates] >= 0))).argmax(1)
        ]

        # An heir that still waits has no later row. Its value reaches back, so the rewards in between count negative.
        successor[leavers] = np.where(rollout.next[heirs] >= 0, rollout.next[heirs], heirs)
        # Each member gets its own copy of a group reward. The leaver lacks what the heir got beyond its own copy.
        lacking = rollout.group_reward[heirs] - rollout.group_reward[leavers - 1]
        group_reward[leavers] = lacking * (
            rollout.tick[successor[leavers]] != rollout.tick[leavers]
        )
        return successor, group_reward

    def _sum_own_rewards(self, carried: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The members' own rewards from each row to its successor, and the payments to carry on."""
        rollout = self.rollout
        paid = np.flatnonzero(self.rollout.reward)
        # A payment is a group, the tick at which the env reported it, and an amount.
        payments = np.vstack(
            [
                carried,
                np.stack([self._group[paid], rollout.tick[paid + 1], rollout.reward[paid]], 1),
            ]
        )
        group, tick = payments[:, :2].astype(np.int64).T
        ticks = max(self._ticks, tick.max(initial=0) + 1)
        order = np.lexsort((tick, group))
        payments = payments[order]
        keys = (group * ticks + tick)[order]
        total = np.concatenate([[0], payments[:, 2].cumsum()])

        until = np.where(self.successor >= 0, rollout.tick[self.successor], rollout.tick)
        start, stop, end = (
            np.searchsorted(keys, self._group * ticks + at, "right")
            for at in (rollout.tick, until, ticks - 1)
        )
        waiting = (rollout.status == DECIDING) & np.append(
            rollout.slot[1:] != rollout.slot[:-1], True
        )
        opened, closed = (
            np.bincount(edge[waiting], minlength=len(total)).cumsum()[:-1] for edge in (start, end)
        )
        return total[stop] - total[start], payments[opened > closed]
