"""What the Gymnasium and PettingZoo adapters share: one env object, with wrappers, per arena."""

import contextlib
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from sparring.config import Sampler
from sparring.envs.base.arenas import ArenaEnv, Shard
from sparring.envs.base.builder import EnvBuilder
from sparring.envs.base.chance import SpaceSeeder
from sparring.envs.base.guards import guarded
from sparring.envs.base.introspection import find_method
from sparring.envs.base.meter import Metering, RewardMeter, Tap
from sparring.envs.base.own_rewards import own_rewards_for
from sparring.envs.base.parameters import ParameterSetter
from sparring.envs.base.roles import Role
from sparring.envs.spaces.observation_spaces import array_spaces
from sparring.specs import BehaviorSpec


class WrappedEnv(ArenaEnv):
    """An `ArenaEnv` over env objects that have `reset(seed=...)`, `render` and `close`.

    Attributes:
        envs: The env objects, indexed by arena. The arenas before this process's shard have None.
    """

    def __init__(
        self,
        envs: Sequence[Any],
        roles: Sequence[Role],
        specs: Mapping[str, BehaviorSpec],
        shard: Shard,
        metering: Metering,
    ) -> None:
        super().__init__(roles, specs, shard)
        self.envs: Sequence[Any] = [None] * shard.arenas.start + list(envs)
        self._setters = [ParameterSetter(env) for env in self.envs]
        # By slot: the latest observation, as the env gave it.
        self._native_views: list[Any] = [None] * (len(self.envs) * len(roles))

        # By arena.
        self._meters: dict[int, RewardMeter] = {}
        self._space_seeders: dict[int, SpaceSeeder] = {}
        for arena, env in zip(shard.arenas, envs, strict=True):
            self._meters[arena] = RewardMeter(env, metering, self._make_tap)
            self._space_seeders[arena] = SpaceSeeder(array_spaces(self._spaces_of(env)))
        wrappers = [name for meter in self._meters.values() for name in meter.wrappers]
        self._own_rewards = own_rewards_for(wrappers, len(self._native_views), metering.scores)

    @abstractmethod
    def _spaces_of(self, env: Any) -> Iterable[Any]:
        """Return the spaces from which one env object and its wrappers might sample."""

    @abstractmethod
    def _make_tap(self, layer: Any) -> Tap | None:
        """Return what measures the rewards of one layer of an env object, if that can be done."""

    def set_parameters(self, values: Mapping[str, Sampler]) -> None:
        # An unknown name is refused here, and not when the next episode starts.
        self._setters[-1].find(values)
        super().set_parameters(values)

    def native_view(self, slot: int) -> Any:
        return self._native_views[slot]

    def own_method(self, name: str) -> Callable[..., Any] | None:
        return find_method(self.envs[-1], name)

    def render(self, arena: int) -> Any:
        return self.envs[arena].render()

    def close(self) -> None:
        own_envs = self.envs[self.shard.arenas.start :]
        self.envs = ()
        for env in own_envs:
            env.close()

    def _reset_env(self, arena: int) -> Any:
        """Reset one env object with its episode's parameters and seed, and return its answer."""
        self._setters[arena].set(self._parameters[arena])
        seed = self._episode_seed(arena)
        self._space_seeders[arena].seed(seed)
        answer = self.envs[arena].reset(seed=seed)
        if self._own_rewards:
            self._meters[arena].restart()
        return answer


def example_observation(
    reset_and_observe: Callable[[Any], Any], first_env: Any, builder: EnvBuilder, shard: Shard
) -> Any:
    """Get a real observation before training begins, for `describe`.

    The extra reset may leave a trace in an env. Only copy 0 may bear it, or results would depend
    on the number of workers. So every later shard builds a spare env for it.
    """
    if shard.arenas.start == 0:
        return guarded(reset_and_observe, first_env)
    with contextlib.closing(builder.build()) as spare:
        return guarded(reset_and_observe, spare)
