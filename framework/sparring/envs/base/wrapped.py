"""What the Gymnasium and PettingZoo adapters share: one env object for each arena."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from sparring.envs.base.arenas import Arenas, Share
from sparring.envs.base.attributes import Attributes, layers
from sparring.envs.base.construction import EnvBuilder
from sparring.envs.base.roster import Role
from sparring.specs import BehaviorSpec

if TYPE_CHECKING:
    from sparring.config import Sampler


class WrappedArenas(Arenas):
    def __init__(
        self,
        envs: Sequence[Any],
        roles: Sequence[Role],
        specs: Mapping[str, BehaviorSpec],
        share: Share,
    ) -> None:
        super().__init__(roles, specs, share)
        self.envs: Sequence[Any] = [None] * share.arenas.start + list(envs)  # By arena.
        self._attributes = [Attributes(env) for env in self.envs]
        self._views: list[Any] = [None] * (
            len(self.envs) * len(roles)
        )  # By slot: the latest observation, as it came.

    def set_parameters(self, values: Mapping[str, "Sampler"]) -> None:
        self._attributes[-1].find(values)
        super().set_parameters(values)

    def native_view(self, slot: int) -> Any:
        return self._views[slot]

    def render(self, arena: int) -> Any:
        return self.envs[arena].render()

    def close(self) -> None:
        envs = self.envs
        self.envs = ()
        for env in envs[self.share.arenas.start :]:
            env.close()

    def _reset(self, arena: int) -> Any:
        self._attributes[arena].set(self._parameters[arena])
        return self.envs[arena].reset(seed=self._episode_seed(arena))


def first_look(look: Callable[[Any], Any], env: Any, builder: EnvBuilder, share: Share) -> Any:
    """`look` resets a share's first env. Only copy 0 may pay for that, or results would depend on the shares."""
    if share.arenas.start == 0:
        return look(env)
    with contextlib.closing(builder.one()) as spare:
        return look(spare)


def mask_method(env: Any) -> Callable[[], Any] | None:
    """`action_masks()`, as envs written for sb3-contrib have it."""
    return next(
        (
            layer.action_masks
            for layer in layers(env)
            if callable(getattr(layer, "action_masks", None))
        ),
        None,
    )


def mask_of(observation: Any, info: Any) -> Any:
    if isinstance(observation, dict) and "action_mask" in observation:
        return observation["action_mask"]
    return info.get("action_mask") if info else None
