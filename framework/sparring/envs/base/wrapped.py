"""What the Gymnasium and PettingZoo adapters share: one env object, with wrappers, per arena."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sparring.config import Sampler
from sparring.envs.base.arenas import ArenaEnv, Shard
from sparring.envs.base.builder import EnvBuilder
from sparring.envs.base.parameters import ParameterSetter
from sparring.envs.base.roles import Role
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
    ) -> None:
        super().__init__(roles, specs, shard)
        self.envs: Sequence[Any] = [None] * shard.arenas.start + list(envs)
        self._setters = [ParameterSetter(env) for env in self.envs]
        # By slot: the latest observation, as the env gave it.
        self._native_views: list[Any] = [None] * (len(self.envs) * len(roles))

    def set_parameters(self, values: Mapping[str, Sampler]) -> None:
        # An unknown name is refused here, and not when the next episode starts.
        self._setters[-1].find(values)
        super().set_parameters(values)

    def native_view(self, slot: int) -> Any:
        return self._native_views[slot]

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
        return self.envs[arena].reset(seed=self._episode_seed(arena))


def example_observation(
    reset_and_observe: Callable[[Any], Any], first_env: Any, builder: EnvBuilder, shard: Shard
) -> Any:
    """Get a real observation before training begins, for `describe`.

    The extra reset may leave a trace in an env. Only copy 0 may bear it, or results would depend
    on the number of workers. So every later shard builds a spare env for it.
    """
    if shard.arenas.start == 0:
        return reset_and_observe(first_env)
    with contextlib.closing(builder.build()) as spare:
        return reset_and_observe(spare)
