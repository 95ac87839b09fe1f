"""What the Gymnasium and PettingZoo adapters share: one env object for each arena."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from sparring.envs.arenas import Arenas
from sparring.envs.attributes import Attributes
from sparring.envs.roster import Role
from sparring.specs import BehaviorSpec

if TYPE_CHECKING:
    from sparring.config import Sampler


class WrappedArenas(Arenas):
    def __init__(self, envs: Sequence[Any], roles: Sequence[Role], specs: Mapping[str, BehaviorSpec]) -> None:
        super().__init__(roles, specs, len(envs))
        self.envs = envs
        self._attributes = [Attributes(env) for env in envs]
        self._views: list[Any] = [None] * (len(envs) * len(roles))  # By slot: the latest observation, as it came.

    def set_parameters(self, values: Mapping[str, "Sampler"]) -> None:
        self._attributes[0].find(values)
        super().set_parameters(values)

    def native_view(self, slot: int) -> Any:
        return self._views[slot]

    def render(self, arena: int) -> Any:
        return self.envs[arena].render()

    def close(self) -> None:
        envs, self.envs = self.envs, ()
        for env in envs:
            env.close()

    def _reset(self, arena: int) -> Any:
        self._attributes[arena].set(self._parameters[arena])
        return self.envs[arena].reset(seed=self._episode_seed(arena))


def mask_of(observation: Any, info: Any) -> Any:
    if isinstance(observation, dict) and "action_mask" in observation:
        return observation["action_mask"]
    return info.get("action_mask") if info else None
