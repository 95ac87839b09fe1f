"""Keeps a second account of each agent's rewards: those from beneath the env's wrappers."""

from collections.abc import Mapping

import attrs
import numpy as np

from sparring.envs.base.meter import UnitsNotice
from sparring.envs.protocol import Agents


class OwnRewards:
    """The env's own rewards by slot, from which `Agents.own_reward` and the scores come.

    Args:
        slot_count: How many slots the env has.
        notice: Is told of each finished return.
        count_in_scores: If false, the account serves only the notice.
    """

    def __init__(self, slot_count: int, notice: UnitsNotice, count_in_scores: bool) -> None:
        self._slot_count = slot_count
        self._notice = notice
        self._count_in_scores = count_in_scores
        self.clear()

    def clear(self) -> None:
        """Drop all episodes."""
        self._pending = np.zeros(self._slot_count)  # Since the agent's last row.
        self._last = np.zeros(self._slot_count)  # For the row with which it ends.
        self._returns = np.zeros(self._slot_count)  # Since its game began.

    def add(self, slot: int | np.ndarray, reward: float | np.ndarray) -> None:
        """Pay one agent, or several different ones."""
        self._pending[slot] += reward
        self._returns[slot] += reward

    def end_agent(self, slot: int | np.ndarray) -> None:
        """Set aside what the agent's last row gets, since its slot may decide in the same step."""
        self._last[slot] = self._pending[slot]
        self._pending[slot] = 0.0

    def end_game(self, slots: slice, paid: list[float]) -> list[float]:
        """Return what a game's agents have scored, given the returns that they were `paid`."""
        own = self._returns[slots].tolist()
        self._returns[slots] = 0.0
        self._pending[slots] = 0.0
        for own_return, paid_return in zip(own, paid, strict=True):
            self._notice.compare(own_return, paid_return)
        return own if self._count_in_scores else paid

    def end_games(self, slots: np.ndarray, paid: np.ndarray) -> np.ndarray:
        """Do as `end_game` does, for many games of one agent each."""
        own = self._returns[slots]
        self._returns[slots] = 0.0
        most_changed = np.abs(own - paid).argmax()
        self._notice.compare(float(own[most_changed]), float(paid[most_changed]))
        return own if self._count_in_scores else paid

    def with_ended(self, ended: Mapping[str, Agents]) -> dict[str, Agents]:
        """Add the column `own_reward` to agents that have ended."""
        return self._with_column(ended, self._last)

    def with_deciding(self, deciding: Mapping[str, Agents]) -> dict[str, Agents]:
        """Add the column `own_reward` to agents that decide."""
        return self._with_column(deciding, self._pending)

    def _with_column(self, batches: Mapping[str, Agents], sums: np.ndarray) -> dict[str, Agents]:
        result = dict(batches)
        if self._count_in_scores:
            for behavior, agents in batches.items():
                own_reward = sums[agents.slot].astype(np.float32)
                sums[agents.slot] = 0.0
                result[behavior] = attrs.evolve(agents, own_reward=own_reward)
        return result


def own_rewards_for(wrappers: list[str], slot_count: int, scores: str | None) -> OwnRewards | None:
    """Return an account if there are `wrappers` that may change rewards."""
    if not wrappers:
        return None
    return OwnRewards(slot_count, UnitsNotice(wrappers, scores), scores != "wrapped")
