"""Plays PettingZoo games of the AEC API, in which one agent moves at a time."""

import functools
from typing import Any

from sparring.envs.notices import logger
from sparring.envs.pettingzoo.env import PettingZooEnv, no_agent_error
from sparring.envs.pettingzoo.pay import TurnLedger, unread_sum
from sparring.envs.protocol import DECIDING
from sparring.errors import EnvError


class PettingZooAECEnv(PettingZooEnv):
    """In each step, one agent of each arena decides."""

    _has_disputed = False

    @functools.cached_property
    def _ledgers(self) -> dict[int, TurnLedger]:
        """By arena. A ledger knows the agents by their slots."""
        return {}

    def _observe_after_reset(self, env: Any, agent: Any, reset_result: Any) -> Any:
        return env.observe(agent)

    def _begin(self, arena: int) -> None:
        self._reset_env(arena)
        self._first_agents[arena] = list(self.envs[arena].agents)
        self._ledgers[arena] = TurnLedger()
        if not self._next_turn(arena):
            raise no_agent_error(arena)

    def _play(self, slots: list[int], actions: list[Any]) -> None:
        for slot, action in zip(slots, actions, strict=True):
            arena = slot // self._agents_per_arena
            env = self.envs[arena]
            env.step(action)
            for paid_slot, reward in self._read_rewards(arena, env.rewards).items():
                self._ledgers[arena].note(paid_slot, reward)
            if not self._next_turn(arena):
                self._settle_leavers(arena)
                self._game_over(arena)

    def _next_turn(self, arena: int) -> bool:
        """Remove the agents that have finished, and ask the next. Return False if none is left."""
        env = self.envs[arena]
        removed = set()
        while env.agents:
            slot = self._slot_of(arena, env.agent_selection, "agent_selection")
            observation, by_last, terminated, truncated, info = env.last()
            self._settle(arena, slot, by_last)
            status = self._read.status(slot, terminated, truncated)
            if status == DECIDING:
                self._request_move(slot, observation, info)
                return True

            if slot in removed:
                raise EnvError(
                    f"{self._slots.name(slot)} has finished, but step(None) did not remove it."
                )
            if observation is None:
                observation = self._native_views[slot]
            self._end_agent(slot, observation, status, info)
            env.step(None)  # In this API, a finished agent leaves by taking a turn without a move.
            removed.add(slot)
        return False

    def _settle(self, arena: int, slot: int, by_last: Any) -> None:
        """Pay an agent what it has earned since its last turn."""
        ledger = self._ledgers[arena]
        if by_last is not None:
            by_last = self._read.reward(slot, by_last)
        self._pay(arena, {slot: ledger.settle(slot, by_last)})

        if ledger.dispute and not self._has_disputed:
            self._has_disputed = True
            listed, by_last = ledger.dispute
            logger.warning(
                "The game's `rewards` and its `last()` disagree, and `last()` is followed. "
                "Since the last turn of %s, they add up to %g and %g. "
                "Check the game with pettingzoo.test.api_test.",
                self._slots.name(slot),
                listed,
                by_last,
            )

    def _settle_leavers(self, arena: int) -> None:
        """Pay the agents that the finished game has dropped without a last turn."""
        env = self.envs[arena]
        for slot, agent in enumerate(self._agents, arena * self._agents_per_arena):
            is_waiting = self._playing[slot]
            self._settle(arena, slot, unread_sum(env, agent) if is_waiting else None)
