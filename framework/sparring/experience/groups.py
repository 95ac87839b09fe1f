"""Who was in a group at each row of a rollout, and what the group went on to earn.

Three words recur here. A *leaver* is an agent whose episode ends while its group plays on. Its
*heir* is the group-mate whose rows its return goes on with. A *payment* is one agent's own reward,
written as its group, the tick at which the env reported it, and the amount.
"""

import numpy as np

from sparring.envs import DECIDING, TERMINATED
from sparring.experience.returns import discounted_sums
from sparring.experience.rollout import Rollout


class Groups:
    """The groups of one rollout, for algorithms in which agents share their rewards.

    Members may decide at their own pace, join and leave. An agent without a group is treated as a
    group of one.

    Args:
        rollout: One learner's rows.
        carried: The `carried` attribute of the same learner's previous `Groups`, if there was one.

    Attributes:
        rollout: The rows that the other attributes describe.
        members: `[rows, largest group]`. The row itself, then the latest row of each group-mate,
            padded with -1.
        moment: `[rows]`. A label, counted from 0, that the rows of one group and tick share.
        successor: `[rows]`. The row that a return goes on with, or -1. An agent that leaves its
            group is succeeded by a mate, so it is credited with what the group earns later.
        reward: `[rows]`. All members' own rewards and one copy of the group reward, from the row
            to its successor.
        carried: `[payments, 3]`. The rewards that agents who still wait for an outcome have not
            been credited with, each as a group, a tick and an amount. Pass it on to the next
            rollout's `Groups`.
    """

    def __init__(self, rollout: Rollout, carried: np.ndarray | None = None) -> None:
        if carried is None:
            carried = np.zeros((0, 3))
        self.rollout = rollout
        # An agent without a group gets one of its own, under a negative number.
        self._group = np.where(rollout.group == 0, -1 - rollout.slot, rollout.group)
        self._ticks = int(rollout.tick.max()) + 1

        group_and_tick = self._group * self._ticks + rollout.tick
        _, self.moment = np.unique(group_and_tick, return_inverse=True)
        self.members = self._find_members()
        self.successor, group_reward = self._find_successors()
        own_rewards, self.carried = self._sum_own_rewards(carried)
        self.reward = (own_rewards + group_reward).astype(np.float32)

    def returns(
        self,
        reward: np.ndarray,
        value: np.ndarray,
        gamma: float,
        lambd: float,
        horizon: int | None = None,
    ) -> np.ndarray:
        """Compute lambda returns along `successor`.

        The return is `G = reward + gamma * ((1 - lambd) * value' + lambd * G')`, where a prime
        marks the successor. Where nothing follows, `G` is the value, or 0 if the group's episode
        terminated.

        Args:
            reward: `[rows]`. The reward from each row to its successor, such as `Groups.reward`.
            value: `[rows]`. The critic's value of the group at every row.
            gamma: The discount for one step.
            lambd: From 0, for one-step returns, to 1, for the sum of all rewards that follow.
            horizon: If given, the sum stops after every `horizon` steps of a segment, and is
                bootstrapped from the value there.

        Returns:
            The returns, as float32 `[rows]`.
        """
        rollout = self.rollout
        successor = self.successor
        has_successor = successor >= 0
        value = np.where(rollout.status == TERMINATED, 0, value)

        trace = np.full(len(rollout), lambd)
        if horizon is not None:
            trace[(rollout.position + 1) % horizon == 0] = 0

        # A leaver's last row is not a decision. The return passes through it to the heir, and is
        # neither discounted nor bootstrapped there.
        is_leavers_end = has_successor & (rollout.status != DECIDING)
        passes_through = is_leavers_end[successor]
        trace[passes_through] = 1
        goes_back = rollout.tick[successor] < rollout.tick  # To an heir that still waits.
        discount = np.where(passes_through | goes_back, 1.0, gamma) * has_successor

        bootstrapped = reward + discount * (1 - trace) * value[successor]
        term = np.where(has_successor, bootstrapped, value)
        return discounted_sums(term, discount * trace, successor).astype(np.float32)

    def _find_members(self) -> np.ndarray:
        """Each row and then its mates' latest rows, as `[rows, largest group]`."""
        rollout = self.rollout
        deciding = rollout.status == DECIDING
        time = 2 * rollout.tick + deciding  # Within a tick, old episodes end before new ones begin.
        own_row = np.arange(len(rollout))[:, None]
        own_time = time[:, None]

        latest, found = self._latest_row_of_each_seat(time)
        is_other_agent = found & (latest != own_row)

        # An agent whose next row has come already, in another seat, has moved to another group.
        next_row = rollout.next[latest]
        still_playing = deciding[latest] & ((next_row < 0) | (time[next_row] > own_time))
        simultaneous = time[latest] == own_time  # Agents that end together count as mates.
        is_mate = is_other_agent & (still_playing | simultaneous)

        mates = np.where(is_mate, latest, -1)
        mates = -np.sort(-mates)  # In descending order, the padding comes last.
        most_mates = (mates >= 0).sum(1).max()
        return np.hstack([own_row, mates[:, :most_mates]])

    def _latest_row_of_each_seat(self, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row and each seat of its group, find that seat's latest row up to that time.

        A seat is a slot in a group. Both results are `[rows, most seats in a group]`: the rows,
        and whether each was found. Where none was, the row is arbitrary.
        """
        # Seats are numbered so that those of one group lie side by side.
        slots = int(self.rollout.slot.max()) + 1
        seat_keys, seat = np.unique(self._group * slots + self.rollout.slot, return_inverse=True)
        group_of_seat = seat_keys // slots
        first_seat = np.searchsorted(group_of_seat, self._group, "left")
        end_seat = np.searchsorted(group_of_seat, self._group, "right")
        wanted_seat = first_seat[:, None] + np.arange((end_seat - first_seat).max())

        # With a seat and a time packed into one key, a binary search answers for all rows at once.
        time_span = 2 * self._ticks
        order = np.lexsort((time, seat))
        sorted_keys = (seat * time_span + time)[order]
        wanted_keys = wanted_seat * time_span + time[:, None]
        latest = order[np.searchsorted(sorted_keys, wanted_keys, "right") - 1]

        in_group = wanted_seat < end_seat[:, None]
        found = in_group & (seat[latest] == wanted_seat) & (time[latest] <= time[:, None])
        return latest, found

    def _find_successors(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's successor, and the group reward that is paid on the way there."""
        rollout = self.rollout
        leavers, heirs = self._find_heirs()

        # An heir that still waits has no later row, so the leaver goes back to its latest one. That
        # row's value includes the rewards in between, which therefore count negative.
        successor = rollout.next.copy()
        after_heirs = rollout.next[heirs]
        successor[leavers] = np.where(after_heirs >= 0, after_heirs, heirs)

        # Each member gets its own copy of a group reward. The leaver lacks what the heir got
        # beyond that copy.
        group_reward = rollout.group_reward.copy()
        lacking = rollout.group_reward[heirs] - rollout.group_reward[leavers - 1]
        at_another_tick = rollout.tick[successor[leavers]] != rollout.tick[leavers]
        group_reward[leavers] = lacking * at_another_tick
        return successor, group_reward

    def _find_heirs(self) -> tuple[np.ndarray, np.ndarray]:
        """The last row of each leaver, and its heir's latest row at that time."""
        rollout = self.rollout
        outcomes = rollout.transitions + 1
        ended = outcomes[rollout.status[outcomes] != DECIDING]
        mates = self.members[ended]
        survives = (mates >= 0) & (rollout.status[mates] == DECIDING)

        # A survivor whose next row is known scores 2, one that still waits 1, and the others 0.
        preference = survives * (1 + (rollout.next[mates] >= 0))
        heirs = mates[np.arange(len(mates)), preference.argmax(1)]
        has_heir = survives.any(1)
        return ended[has_heir], heirs[has_heir]

    def _sum_own_rewards(self, carried: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The members' own rewards from each row to its successor, and the payments to carry."""
        rollout = self.rollout
        paid = np.flatnonzero(rollout.reward)
        new = np.stack([self._group[paid], rollout.tick[paid + 1], rollout.reward[paid]], 1)
        payments = np.vstack([carried, new])

        # Once they are sorted by group and tick, a row's payments are a range, whose sum is the
        # difference of two running totals.
        group, tick = payments[:, :2].astype(np.int64).T
        ticks = max(self._ticks, tick.max(initial=0) + 1)
        order = np.lexsort((tick, group))
        payments = payments[order]
        sorted_keys = (group * ticks + tick)[order]
        running_total = np.concatenate([[0], payments[:, 2].cumsum()])

        def first_payment_after(at: np.ndarray | int) -> np.ndarray:
            return np.searchsorted(sorted_keys, self._group * ticks + at, "right")

        successor_tick = np.where(self.successor >= 0, rollout.tick[self.successor], rollout.tick)
        start = first_payment_after(rollout.tick)
        stop = first_payment_after(successor_tick)
        own_rewards = running_total[stop] - running_total[start]

        # An agent that still waits is owed all that its group was paid after its last row.
        is_last_of_slot = np.append(rollout.slot[1:] != rollout.slot[:-1], True)
        waiting = (rollout.status == DECIDING) & is_last_of_slot
        end_of_group = first_payment_after(ticks - 1)
        owed = _in_any_range(start[waiting], end_of_group[waiting], len(payments))
        return own_rewards, payments[owed]


def _in_any_range(starts: np.ndarray, stops: np.ndarray, size: int) -> np.ndarray:
    """bool `[size]`: whether each index lies in `range(start, stop)` for some start and stop."""
    opened = np.bincount(starts, minlength=size + 1).cumsum()[:-1]
    closed = np.bincount(stops, minlength=size + 1).cumsum()[:-1]
    return opened > closed
