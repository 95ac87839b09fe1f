"""Plays PettingZoo games of the Parallel API, in which all agents move at once."""

import itertools
from collections.abc import Mapping
from typing import Any

from sparring.envs.base.answers import reset_answer, step_answer
from sparring.envs.pettingzoo.env import PettingZooEnv, by_agent, no_agent_error
from sparring.envs.protocol import DECIDING, TERMINATED
from sparring.errors import EnvError


class PettingZooParallelEnv(PettingZooEnv):
    """In each step, every agent that is in its game decides."""

    def _observe_after_reset(self, env: Any, agent: Any, reset_result: Any) -> Any:
        observations, _ = reset_answer(reset_result)
        return by_agent(observations, "observations").get(agent)

    def _begin(self, arena: int) -> None:
        observations, infos = reset_answer(self._reset_env(arena))
        agents = self.envs[arena].agents
        if not agents:
            raise no_agent_error(arena)
        self._request_moves(arena, agents, observations, infos)

    def _play(self, slots: list[int], actions: list[Any]) -> None:
        size = self._agents_per_arena
        moves = zip(slots, actions, strict=True)
        for arena, arena_moves in itertools.groupby(moves, key=lambda move: move[0] // size):
            chosen = {self._agents[slot % size]: action for slot, action in arena_moves}
            self._play_one(arena, chosen)

    def _play_one(self, arena: int, chosen: dict[Any, Any]) -> None:
        env = self.envs[arena]
        acted = list(chosen)  # The env may change the dict.
        observations, rewards, terminated, truncated, infos = step_answer(env.step(chosen))
        self._pay(arena, self._read_rewards(arena, rewards))

        endings = self._read_endings(arena, terminated, truncated)
        alive = [agent for agent in env.agents if agent not in endings]
        if alive and "__all__" in endings:
            raise EnvError(
                f"Copy {arena} of the environment ends its game with the key '__all__', which "
                "PettingZoo does not know. Set `terminated` or `truncated` for each agent."
            )

        for agent in acted:
            if agent in alive:
                continue
            slot = self._slot_of(arena, agent, "agents")
            last_seen = self._native_views[slot]
            observation = by_agent(observations, "observations").get(agent, last_seen)
            info = infos.get(agent) if isinstance(infos, Mapping) else None
            # An agent that is gone without either flag counts as terminated.
            self._end_agent(slot, observation, endings.get(agent, TERMINATED), info)

        if alive:
            self._request_moves(arena, alive, observations, infos)
        else:
            self._game_over(arena)

    def _read_endings(self, arena: int, terminated: Any, truncated: Any) -> Mapping[Any, int]:
        """The status of each agent for which the env has set a flag."""
        terminated = by_agent(terminated, "terminations")
        truncated = by_agent(truncated, "truncations")
        endings = {}
        for agent in {**terminated, **truncated}:
            flags = (terminated.get(agent, False), truncated.get(agent, False))
            if flags[0] is False and flags[1] is False:
                continue
            if agent == "__all__":  # RLlib's key, which some envs add.
                status = TERMINATED if any(flags) else DECIDING
            else:
                status = self._read.status(self._slot_of(arena, agent, "flags"), *flags)
            if status != DECIDING:
                endings[agent] = status
        return endings

    def _request_moves(self, arena: int, agents: list[Any], observations: Any, infos: Any) -> None:
        """Ask the agents in the order of their slots, whatever order the env lists them in."""
        observations = by_agent(observations, "observations")
        infos = by_agent(infos, "infos")
        for slot in sorted(self._slot_of(arena, agent, "agents") for agent in agents):
            agent = self._agents[slot % self._agents_per_arena]
            if agent not in observations:
                raise EnvError(
                    f"The observations lack {self._slots.name(slot)}, which is among its agents."
                )
            self._request_move(slot, observations[agent], infos.get(agent))
