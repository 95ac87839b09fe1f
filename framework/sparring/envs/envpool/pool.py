"""Makes an EnvPool behave as a Gymnasium `VectorEnv` that follows the seed of its `reset`."""

import warnings
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode

from sparring.builtin.environments import EnvPoolSettings
from sparring.cores import usable_cores
from sparring.envs.base.builder import call_user_code
from sparring.envs.base.guards import guarded
from sparring.envs.base.meter import Metering
from sparring.envs.envpool.lookup import import_envpool
from sparring.envs.gymnasium.vectorized import VectorizedEnv
from sparring.envs.spaces.action_spaces import describe_actions
from sparring.errors import TrainerConfigError

# What EnvPool puts in every info for its own use. As statistics these mean nothing.
_BOOKKEEPING = ("env_id", "players", "elapsed_step")
# Their steps take less time than handing them out to several threads.
_LIGHT_TASKS = ("envpool.classic_control", "envpool.toy_text")


class Pool:
    """EnvPool fixes the seeds when a pool is built, so each `reset` builds a new one.

    Args:
        settings: The `environment` section.
        spec: EnvPool's description of the task.
        copies: How many copies to step.
        render_mode: `rgb_array`, or None for no rendering.
    """

    metadata: ClassVar[dict[str, Any]] = {
        "autoreset_mode": AutoresetMode.NEXT_STEP,
        "render_modes": ["rgb_array"],
        "render_fps": 30,  # EnvPool names none.
    }

    def __init__(
        self, settings: EnvPoolSettings, spec: Any, copies: int, render_mode: str | None
    ) -> None:
        self.num_envs = copies
        self._id = settings.id
        threads = _default_threads(spec, copies)
        self._args = {"num_threads": threads, **settings.args, "render_mode": render_mode}
        self._pool: Any = None

        # Gymnasium warns that EnvPool gives float64 bounds for a Box of float32.
        with warnings.catch_warnings(action="ignore"):
            self.single_observation_space = spec.observation_space
            self.single_action_space = _as_choices(spec.action_space)
        _check_mask(settings.id, self.single_observation_space, self.single_action_space)

    def reset(self, *, seed: int) -> tuple[Any, dict[str, Any]]:
        self.close()
        # From one seed, EnvPool would give copy i the seed + i.
        seeds = np.random.default_rng(seed).integers(2**31, size=self.num_envs)
        arguments = (self._id, seeds.tolist())
        failure = f"environment: cannot make {self._id!r}"
        self._pool = call_user_code(failure, self._build, {}, *arguments)
        with warnings.catch_warnings(action="ignore"):  # This builds its spaces again.
            observations, info = self._pool.reset()
        return observations, _cleaned(info)

    def step(self, actions: Any) -> tuple[Any, ...]:
        *answer, info = self._pool.step(actions)
        return *answer, _cleaned(info)

    def render(self, copy: int) -> np.ndarray:
        return self._pool.render([copy])[0]

    def close(self) -> None:
        """Its threads end with the last reference to it, and not with its own `close`."""
        self._pool = None

    def _build(self, env_id: str, seeds: list[int]) -> Any:
        make = import_envpool().make_gymnasium
        return make(env_id, num_envs=self.num_envs, seed=seeds, **self._args)


class PoolEnv(VectorizedEnv):
    """An `Env` over a `Pool`."""

    _parameter_advice = "Use environment.args."

    def __init__(self, pool: Pool, settings: EnvPoolSettings) -> None:
        super().__init__(pool, settings, pool.num_envs, Metering("own", listed=()))

    def render(self, arena: int) -> Any:
        return guarded(self._env.render, arena)


def _default_threads(spec: Any, copies: int) -> int:
    """EnvPool's own default counts all cores of the machine, even in a container."""
    is_light = any(kind.__module__.startswith(_LIGHT_TASKS) for kind in type(spec).__mro__)
    return 1 if is_light else min(copies, usable_cores())


def _cleaned(info: dict[str, Any]) -> dict[str, Any]:
    for key in _BOOKKEEPING:
        del info[key]
    if "legal_action_mask" in info:
        info["action_mask"] = info.pop("legal_action_mask")
    return info


def _as_choices(space: spaces.Space) -> spaces.Space:
    """EnvPool declares several choices as a Box of integers, which would be read as amounts."""
    if not isinstance(space, spaces.Box) or not np.issubdtype(space.dtype, np.integer):
        return space
    return spaces.MultiDiscrete(space.high - space.low + 1, space.low.dtype.type, start=space.low)


def _check_mask(env_id: str, observation_space: spaces.Space, action_space: spaces.Space) -> None:
    """Refuse a mask that allows combinations of choices, since each is made by itself."""
    if not isinstance(observation_space, spaces.Dict):
        return
    if "action_mask" not in observation_space.spaces:
        return
    shape = observation_space["action_mask"].shape or ()
    actions, _ = describe_actions(action_space)
    if np.prod(shape) != actions.choices:
        raise TrainerConfigError(
            f"environment.id: {env_id!r} is not supported. Its action mask of the shape "
            f"{list(shape)} is over combinations of the choices {list(actions.branches)}, and "
            "a policy needs one entry for each choice."
        )
