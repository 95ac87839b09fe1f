"""Plays PettingZoo games of the Parallel API, in which all agents move at once."""

import itertools
from typing import Any

from sparring.envs.pettingzoo.env import PettingZooEnv, no_agent_error
from sparring.envs.protocol import TERMINATED, TRUNCATED


class PettingZooParallelEnv(PettingZooEnv):
    """In each step, every agent that is in its game decides."""

    def _observe_after_reset(self, env: Any, agent: Any, reset_result: Any) -> Any:
        observations = reset_result[0]
        return observations[agent]

    def _begin(self, arena: int) -> None:
        observations, infos = self._reset_env(arena)
        agents = self.envs[arena].agents
        if not agents:
            raise no_agent_error(arena)
        self._request_moves(arena, agents, observations, infos)

    def _play(self, slots: list[int], actions: list[Any]) -> None:
        size = self._agents_per_arena
        moves = zip(slots, actions, strict=True)
        for arena, arena_moves in itertools.groupby(moves, key=lambda move: move[0] // size):
            env = self.envs[arena]
            chosen = {self._agents[slot % size]: action for slot, action in arena_moves}
            acted = list(chosen)  # The env may change the dict.
            observations, rewards, terminated, truncated, infos = env.step(chosen)
            self._add_rewards(arena, rewards)

            alive = []
            for agent in env.agents:
                if not (terminated.get(agent) or truncated.get(agent)):
                    alive.append(agent)

            for agent in acted:
                if agent in alive:
                    continue
                slot = arena * size + self._agent_index[agent]
                observation = observations.get(agent, self._native_views[slot])
                # An agent that is gone without either flag counts as terminated.
                cut_short = not terminated.get(agent) and truncated.get(agent)
                self._end_agent(slot, observation, TRUNCATED if cut_short else TERMINATED)

            if alive:
                self._request_moves(arena, alive, observations, infos)
            else:
                self._game_over(arena)

    def _request_moves(self, arena: int, agents: list[Any], observations: Any, infos: Any) -> None:
        """Ask the agents in the order of their slots, whatever order the env lists them in."""
        first_slot = arena * self._agents_per_arena
        for index in sorted(self._agent_index[agent] for agent in agents):
            agent = self._agents[index]
            self._request_move(first_slot + index, observations[agent], infos.get(agent))
