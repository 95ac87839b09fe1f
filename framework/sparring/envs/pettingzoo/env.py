"""What playing a PettingZoo game takes, whichever of the two APIs it has."""

import functools
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

from sparring.builtin.environments import PettingZooSettings
from sparring.envs.base.arenas import Shard
from sparring.envs.base.builder import EnvBuilder
from sparring.envs.base.introspection import find_mask, layers
from sparring.envs.base.meter import Tap
from sparring.envs.base.roles import assign_roles
from sparring.envs.base.wrapped import WrappedEnv, example_observation
from sparring.envs.pettingzoo.pay import tap_for
from sparring.envs.protocol import TERMINATED
from sparring.envs.spaces.describe import check_overrides, describe
from sparring.envs.spaces.numbers import shown
from sparring.errors import EnvError
from sparring.specs import BehaviorSpec


class PettingZooEnv(WrappedEnv):
    """Copies of a PettingZoo game, with a slot for each of its `possible_agents`.

    Args:
        envs: One game for each arena of the shard.
        builder: What built them.
        settings: The `environment` section.
        rivals: As for `assign_roles`.
        shard: The arenas that this process plays.
    """

    def __init__(
        self,
        envs: list[Any],
        builder: EnvBuilder,
        settings: PettingZooSettings,
        rivals: bool | None,
        shard: Shard,
    ) -> None:
        first = envs[0]
        self._agents = list(first.possible_agents)
        self._agent_index = {agent: index for index, agent in enumerate(self._agents)}
        # By arena: who was in the game at its start. Other possible agents may never join it.
        self._first_agents: dict[int, list[Any]] = {}

        spaces = {}
        for agent in self._agents:
            spaces[str(agent)] = (first.observation_space(agent), first.action_space(agent))
        roles = assign_roles(spaces, settings.agents, rivals)

        specs: dict[str, BehaviorSpec] = {}
        for agent, role in zip(self._agents, roles, strict=True):
            if role.behavior not in specs:
                observe = functools.partial(self._reset_and_observe, agent)
                example = functools.partial(example_observation, observe, first, builder, shard)
                specs[role.behavior] = describe(*spaces[role.name], settings.observations, example)
        check_overrides(settings.observations, specs.values())
        super().__init__(envs, roles, specs, shard, builder.metering)

    @abstractmethod
    def _observe_after_reset(self, env: Any, agent: Any, reset_result: Any) -> Any:
        """Return the first observation of an agent that is in the game from the start."""

    def _reset_and_observe(self, agent: Any, env: Any) -> Any:
        reset_result = env.reset(seed=0)
        if agent not in env.agents:  # It joins later, so a sample of its space has to do.
            space = env.observation_space(agent)
            space.seed(0)
            return space.sample()
        return self._observe_after_reset(env, agent, reset_result)

    def _spaces_of(self, env: Any) -> list[Any]:
        spaces = []
        for layer in layers(env):
            for agent in getattr(layer, "possible_agents", ()):
                spaces += [layer.observation_space(agent), layer.action_space(agent)]
        return spaces

    def _took_part(self, slot: int) -> bool:
        arena, index = divmod(slot, self._agents_per_arena)
        return self._agents[index] in self._first_agents.get(arena, ())

    def _make_tap(self, layer: Any) -> Tap | None:
        return tap_for(self._agents, layer)

    def _slot_of(self, arena: int, agent: Any, field: str) -> int:
        """The slot of an agent that the env has named in `field`."""
        try:
            return arena * self._agents_per_arena + self._agent_index[agent]
        except (KeyError, TypeError):
            raise EnvError(
                f"Copy {arena} of the environment names {shown(agent)} in its {field}, "
                f"and its possible_agents are {shown(self._agents)}."
            ) from None

    def _request_move(self, slot: int, observation: Any, info: Any) -> None:
        self._native_views[slot] = observation
        mask = find_mask(observation, self._read.info(slot, info))
        self._request_decision(slot, observation, mask, info)

    def _read_rewards(self, arena: int, rewards: Any) -> dict[int, float]:
        """The env's `rewards`, by slot."""
        by_slot = {}
        for agent, value in by_agent(rewards, "rewards").items():
            slot = self._slot_of(arena, agent, "rewards")
            by_slot[slot] = value if type(value) is float else self._read.reward(slot, value)
        return by_slot

    def _pay(self, arena: int, rewards: Mapping[int, float]) -> None:
        """Pay these slots, and note what the game has paid beneath its wrappers meanwhile."""
        for slot, reward in rewards.items():
            self._add_reward(slot, reward)
        if not self._own_rewards:
            return

        own = self._meters[arena].take()
        for slot, agent in enumerate(self._agents, arena * self._agents_per_arena):
            reward = rewards.get(slot, 0.0) if own is None else own.get(agent, 0.0)
            self._own_rewards.add(slot, reward)

    def _game_over(self, arena: int) -> None:
        """End the game, and any agent that the env dropped without saying that it had finished."""
        first_slot = arena * self._agents_per_arena
        for slot in range(first_slot, first_slot + self._agents_per_arena):
            self._end_agent(slot, self._native_views[slot], TERMINATED)
        self._end_game(arena)


def by_agent(value: Any, field: str) -> Mapping[Any, Any]:
    """Return a field that has an entry for each agent, or raise EnvError."""
    if isinstance(value, dict | Mapping):
        return value
    raise EnvError(f"The environment's {field} must be a dict by agent, and are {shown(value)}.")


def no_agent_error(arena: int) -> EnvError:
    """Return the error for a game that is over as soon as it is reset."""
    return EnvError(f"Copy {arena} of the environment has no agent to move after a reset.")
