"""Describes a pair of Gymnasium spaces as a `BehaviorSpec`."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from gymnasium import spaces

from sparring.builtin.environments import ObservationSettings
from sparring.envs.notices import logger
from sparring.envs.spaces.action_spaces import describe_actions
from sparring.envs.spaces.native import NATIVE_VERSION
from sparring.envs.spaces.observation_spaces import describe_observation, is_text, name_of, walk
from sparring.errors import TrainerConfigError
from sparring.specs import BehaviorSpec


def describe(
    observation_space: spaces.Space,
    action_space: spaces.Space,
    overrides: Mapping[str, ObservationSettings],
    example: Callable[[], Any] | None = None,
) -> BehaviorSpec:
    """Work out what an agent with these spaces sees and does.

    Args:
        observation_space: The agent's observation space. Each of its leaves is one observation.
        action_space: The agent's action space.
        overrides: The config's corrections, by the name of the observation.
        example: Gives a real observation. It is called only where the space cannot tell pixels
            from symbols.

    Raises:
        TrainerConfigError: A space is not supported, or a correction does not suit it.
    """
    observations = []
    leaves = []
    mask_path = None
    for path, space in walk(observation_space):
        name = name_of(path)
        if path[:1] == ["action_mask"]:
            mask_path = ["action_mask"]
        elif is_text(space):
            logger.info("The observation %r is text, which agents do not see.", name)
        else:
            settings = overrides.get(name, ObservationSettings())
            observation, leaf = describe_observation(path, space, settings, example)
            observations.append(observation)
            leaves.append(leaf)
    if not observations:
        raise TrainerConfigError(
            f"environment: the observation space {observation_space} holds no numbers to see."
        )

    actions, action_node = describe_actions(action_space)
    native = {
        "version": NATIVE_VERSION,
        "observations": leaves,
        "mask": mask_path,
        "action": action_node,
    }
    return BehaviorSpec(observations, actions, native)


def check_overrides(
    overrides: Mapping[str, ObservationSettings], specs: Iterable[BehaviorSpec]
) -> None:
    """Raise TrainerConfigError if a correction names an observation that no behavior has."""
    names = []
    for spec in specs:
        names += [part.name for part in spec.observations]

    for name in overrides:
        if name not in names:
            known = ", ".join(dict.fromkeys(names))
            raise TrainerConfigError(
                f"environment.observations: no observation {name!r}. It has: {known}."
            )
