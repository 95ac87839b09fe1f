"""Reads what a PettingZoo game pays, in both of its APIs."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable
from typing import Any

from sparring.envs.base.answers import one_number
from sparring.envs.base.meter import Tap


class TurnLedger:
    """Works out what each agent of one AEC game has earned between its turns.

    The API says so twice: in `rewards` after each move, and in `last()` at the agent's turn. Many
    games keep only one of them right.

    Attributes:
        dispute: The two amounts, in that order, if they have ever contradicted each other.
    """

    def __init__(self) -> None:
        self.dispute: tuple[float, float] | None = None
        self._listed: dict[Hashable, float] = defaultdict(float)  # Since the agent's last turn.
        self._listed_in_game: dict[Hashable, float] = defaultdict(float)
        self._paid_by_last: set[Hashable] = set()

    def note(self, agent: Hashable, reward: float) -> None:
        """Take an entry of `rewards`."""
        self._listed[agent] += reward
        self._listed_in_game[agent] += reward

    def settle(self, agent: Hashable, by_last: float | None) -> float:
        """Return what the agent has earned since its last turn, given what `last()` says."""
        listed = self._listed.pop(agent, 0.0)
        if by_last:
            self._paid_by_last.add(agent)
        if by_last is None or by_last == listed or not self._trusts_last(agent, by_last, listed):
            return listed
        self.dispute = (listed, by_last)
        return by_last

    def _trusts_last(self, agent: Hashable, by_last: float, listed: float) -> bool:
        if agent not in self._paid_by_last or not math.isfinite(listed):
            return False
        # A game may list its rewards, and forget to zero the sum of an agent that has moved.
        is_running_total = by_last != 0 and _is_close(by_last, self._listed_in_game[agent])
        return not (is_running_total or _is_close(by_last, listed))


def _is_close(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=1e-4, abs_tol=1e-9)  # A game may sum in float32.


def is_aec(env: Any) -> bool:
    """Say whether a game, or a layer of one, has the AEC API."""
    return hasattr(type(env), "agent_iter")


def tap_for(agents: Collection[Hashable], layer: Any) -> Tap | None:
    """Return a tap for a layer, unless a wrapper has put other `agents` in place of its own."""
    if not set(agents) <= set(getattr(layer, "possible_agents", ())):
        return None
    return _TurnTap(layer) if is_aec(layer) else _ParallelTap(layer)


class _ParallelTap(Tap):
    def _note(self, answer: Any) -> None:
        for agent, reward in answer[1].items():
            self._add(agent, reward)


class _TurnTap(Tap):
    def __init__(self, layer: Any) -> None:
        super().__init__(layer)
        self._layer = layer
        self._ledger = TurnLedger()
        self._leaver: Hashable | None = None  # The finished agent whose step this is, if any.
        self._gone: set[Hashable] = set()

    def __call__(self, action: Any) -> Any:
        self._leaver = self._layer.agent_selection if action is None else None
        return super().__call__(action)

    def restart(self) -> None:
        super().restart()
        self._start_game()

    def _start_game(self) -> None:
        self._ledger = TurnLedger()
        self._gone = set()

    def _note(self, answer: Any) -> None:
        layer = self._layer
        if self._leaver is None:
            for agent, value in layer.rewards.items():
                reward = one_number(value)
                self._ledger.note(agent, math.nan if reward is None else reward)
        else:
            self._gone.add(self._leaver)

        if layer.agents:
            self._settle(layer.agent_selection, layer.last(observe=False)[1])
            return
        for agent in layer.possible_agents:
            self._settle(agent, None if agent in self._gone else unread_sum(layer, agent))
        self._start_game()  # A wrapper may start the next game by itself.

    def _settle(self, agent: Hashable, by_last: Any) -> None:
        self._add(agent, self._ledger.settle(agent, one_number(by_last)))


def unread_sum(env: Any, agent: Hashable) -> Any:
    """Return what `last()` would give an agent that has left without a last turn, or None."""
    return getattr(env, "_cumulative_rewards", {}).get(agent)
