"""What is asked of a `VectorEnv` once, before it is played."""

from collections.abc import Mapping
from typing import Any

import gymnasium
from gymnasium.vector import AutoresetMode

from sparring.builtin.environments import ObservationSettings
from sparring.envs.base.answers import reset_answer
from sparring.envs.base.guards import guarded
from sparring.envs.base.introspection import layers
from sparring.envs.spaces.batches import row_of
from sparring.envs.spaces.describe import check_overrides, describe
from sparring.envs.spaces.native import has_sequence
from sparring.errors import TrainerConfigError
from sparring.specs import BehaviorSpec


def check_is_vector_env(env: Any, env_id: str, copies: int) -> None:
    """Raise TrainerConfigError unless this is a `VectorEnv` of that many copies."""
    if not isinstance(getattr(env, "single_observation_space", None), gymnasium.Space):
        raise TrainerConfigError(
            f"environment.vectorized: {env_id!r} gives a {type(env).__name__}, "
            "not a Gymnasium VectorEnv. Remove the key."
        )
    if env.num_envs != copies:
        raise TrainerConfigError(
            f"environment.id: {env_id!r} was called with num_envs={copies}, "
            f"and made {env.num_envs}."
        )


def autoreset_mode(env: Any, env_id: str) -> AutoresetMode:
    """Return how the env restarts a finished copy, or raise TrainerConfigError."""
    try:
        # An instance's own attribute comes first. SyncVectorEnv also writes its mode into the
        # metadata of the env's class, where another instance may change it.
        for layer in layers(env):
            mode = vars(layer).get("autoreset_mode")
            if mode:
                return AutoresetMode(mode)
        return AutoresetMode(env.metadata["autoreset_mode"])
    except (AttributeError, KeyError, ValueError):
        raise TrainerConfigError(
            f"environment.vectorized: {env_id!r} does not say how it restarts a finished copy. "
            'Set its metadata["autoreset_mode"] to a gymnasium.vector.AutoresetMode.'
        ) from None


def describe_env(env: Any, overrides: Mapping[str, ObservationSettings]) -> BehaviorSpec:
    """Return the spec of one copy's agent, or raise TrainerConfigError."""

    def example() -> Any:
        observations, _ = reset_answer(guarded(lambda: env.reset(seed=0)))
        return row_of(observations, 0)

    spec = describe(env.single_observation_space, env.single_action_space, overrides, example)
    check_overrides(overrides, [spec])
    if has_sequence(spec):
        raise TrainerConfigError(
            "environment.vectorized: a Sequence cannot be read as a batch. Remove the key."
        )
    return spec
