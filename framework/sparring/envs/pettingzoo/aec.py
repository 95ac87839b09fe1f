"""Plays PettingZoo games of the AEC API, in which one agent moves at a time."""

from typing import Any

from sparring.envs.pettingzoo.env import PettingZooEnv, no_agent_error
from sparring.envs.protocol import TERMINATED, TRUNCATED
from sparring.errors import EnvError


class PettingZooAECEnv(PettingZooEnv):
    """In each step, one agent of each arena decides."""

    def _observe_after_reset(self, env: Any, agent: Any, reset_result: Any) -> Any:
        return env.observe(agent)

    def _begin(self, arena: int) -> None:
        self._reset_env(arena)
        if not self._next_turn(arena):
            raise no_agent_error(arena)

    def _play(self, slots: list[int], actions: list[Any]) -> None:
        for slot, action in zip(slots, actions, strict=True):
            arena = slot // self._agents_per_arena
            env = self.envs[arena]
            env.step(action)
            self._add_rewards(arena, env.rewards)
            if not self._next_turn(arena):
                self._game_over(arena)

    def _next_turn(self, arena: int) -> bool:
        """Remove the agents that have finished, and ask the next. Return False if none is left."""
        env = self.envs[arena]
        first_slot = arena * self._agents_per_arena
        removed = set()
        while env.agents:
            slot = first_slot + self._agent_index[env.agent_selection]
            observation, _, terminated, truncated, info = env.last()
            if not (terminated or truncated):
                self._request_move(slot, observation, info)
                return True

            if slot in removed:
                raise EnvError(
                    f"{self._slots.name(slot)} has finished, but step(None) did not remove it."
                )
            if observation is None:
                observation = self._native_views[slot]
            self._end_agent(slot, observation, TERMINATED if terminated else TRUNCATED)
            env.step(None)  # In this API, a finished agent leaves by taking a turn without a move.
            removed.add(slot)
        return False
