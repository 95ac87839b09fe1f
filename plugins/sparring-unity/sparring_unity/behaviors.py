"""Turning what Unity says of one behavior and its agents into a spec and arrays.

The names follow the protocol: a `brain` is the description of a behavior, and an `info` is what one
agent reports in one step.
"""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from sparring.envs import ActionSpec, BehaviorSpec
from sparring_unity.habits import ImageHabits
from sparring_unity.messages import MalformedError, Message
from sparring_unity.sensors import EMPTY_SHAPE, Sensor

OLD_CONTINUOUS = 1  # A value of `Brain.old_space`.


class BehaviorDecoder:
    """Turns the infos of one behavior's agents into arrays.

    The constructor and every method raise MalformedError for data that breaks the protocol.

    Args:
        brain: The description of the behavior, which gives its actions.
        first_info: The info of any of its agents, which gives its observations.
        habits: What to assume of an image, beyond what it says of itself.

    Attributes:
        spec: What the behavior's agents observe and do.
    """

    def __init__(self, brain: Message, first_info: Message, habits: ImageHabits) -> None:
        self._sensors = [Sensor(first, habits) for first in first_info.observations]
        observation_specs = tuple(sensor.spec for sensor in self._sensors)
        if all(spec.shape == EMPTY_SHAPE for spec in observation_specs):
            raise MalformedError(
                f"the behavior {brain.key!r} observes nothing. Give its agents a sensor"
            )
        self.spec = BehaviorSpec(observation_specs, _action_spec(brain))
        self._branch_starts = list(accumulate(self.spec.actions.branches, initial=0))[:-1]

    def observations(self, infos: Sequence[Message]) -> tuple[np.ndarray, ...]:
        """Read the agents' observations, as one array `[agents, *shape]` for each sensor."""
        by_agent = [info.observations[:] for info in infos]  # A slice is a plain list.
        expected = len(self._sensors)
        wrong_counts = set(map(len, by_agent)) - {expected}
        if wrong_counts:
            raise MalformedError(
                f"it has {min(wrong_counts)} observations, and its behavior has {expected}"
            )

        by_sensor = zip(*by_agent, strict=True)
        return tuple(
            sensor.read(column) for sensor, column in zip(self._sensors, by_sensor, strict=True)
        )

    def mask(self, infos: Sequence[Message]) -> np.ndarray | None:
        """Read the agents' action masks.

        Returns:
            Booleans `[agents, choices]` that are True where a choice is allowed, or None if no
            agent has sent a mask. Unity sends the reverse: its flags forbid.
        """
        choices = self.spec.actions.choices
        flags_by_agent = [info.forbidden for info in infos]
        if not choices or not any(flags_by_agent):
            return None
        wrong_counts = set(map(len, flags_by_agent)) - {0, choices}
        if wrong_counts:
            raise MalformedError(
                f"its action mask has {min(wrong_counts)} flags for {choices} choices"
            )

        nothing_forbidden = bytes(choices)  # For an agent that sends no flags.
        data = b"".join(flags or nothing_forbidden for flags in flags_by_agent)
        allowed = np.frombuffer(data, np.uint8).reshape(-1, choices) == 0
        branch_has_a_choice = np.logical_or.reduceat(allowed, self._branch_starts, axis=1)
        if not branch_has_a_choice.all():
            raise MalformedError("its action mask forbids every choice of a branch")
        return allowed

    @staticmethod
    def rewards(infos: Sequence[Message]) -> np.ndarray:
        """Read the rewards as `[2, agents]`: first the agents' own, and then their groups'."""
        own = [info.reward for info in infos]
        of_group = [info.group_reward for info in infos]
        # Python's floats are wider than Unity's, so a sum of finite rewards cannot overflow.
        if not math.isfinite(sum(own) + sum(of_group)):
            raise MalformedError("its reward is NaN or infinite")
        return np.array([own, of_group], np.float32)


def _action_spec(brain: Message) -> ActionSpec:
    # Before hybrid actions, a behavior had one kind of action, and gave it in the old fields.
    if brain.actions.continuous or brain.actions.branch_count:
        spec = ActionSpec(brain.actions.continuous, brain.actions.branches)
    elif brain.old_space == OLD_CONTINUOUS:
        spec = ActionSpec(brain.old_sizes[0] if brain.old_sizes else 0)
    else:
        spec = ActionSpec(0, brain.old_sizes)

    has_no_action = spec.continuous == 0 and not spec.branches
    has_a_bad_size = spec.continuous < 0 or any(size < 1 for size in spec.branches)
    if has_no_action or has_a_bad_size:
        raise MalformedError(
            f"the behavior {brain.key!r} has {spec.continuous} continuous actions and the branches "
            f"{list(spec.branches)}. Set them in its Behavior Parameters"
        )
    return spec
