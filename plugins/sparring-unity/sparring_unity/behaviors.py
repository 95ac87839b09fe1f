"""Turning what Unity says of a behavior and its agents into specs and arrays."""

import re
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from sparring.envs import ActionSpec, BehaviorSpec
from sparring_unity.messages import MalformedError, Message
from sparring_unity.sensors import Sensor

OLD_CONTINUOUS = 1


def split_key(key: str) -> tuple[str, int]:
    """`NAME?team=N` as its name and team."""
    name, marked, team = key.rpartition("?team=")
    if not marked:
        return key, 0
    if not re.fullmatch("-?[0-9]{1,10}", team):
        raise MalformedError(f"the team of the behavior {key!r} is not a number")
    return name, int(team)


def read_actions(brain: Message) -> ActionSpec:
    if brain.actions.continuous or brain.actions.branch_count:
        spec = ActionSpec(brain.actions.continuous, brain.actions.branches)
    elif brain.old_space == OLD_CONTINUOUS:
        spec = ActionSpec(sum(brain.old_sizes[:1]))
    else:
        spec = ActionSpec(0, brain.old_sizes)
    if spec.continuous < 0 or min(spec.branches, default=spec.continuous) < 1:
        raise MalformedError(
            f"the behavior {brain.key!r} has {spec.continuous} continuous actions and the branches "
            f"{list(spec.branches)}. Set them in its Behavior Parameters"
        )
    return spec


class Behavior:
    """Set up from a behavior's description and its first agent."""

    def __init__(self, brain: Message, first: Message, channels_last: bool) -> None:
        if not first.observations:
            raise MalformedError(
                f"the behavior {brain.key!r} observes nothing. Give its agents a sensor"
            )
        self._sensors = [Sensor(observation, channels_last) for observation in first.observations]
        self.spec = BehaviorSpec(
            tuple(sensor.spec for sensor in self._sensors), read_actions(brain)
        )
        self._branch_starts = [0, *accumulate(self.spec.actions.branches)][:-1]

    def observations(self, infos: Sequence[Message]) -> tuple[np.ndarray, ...]:
        by_agent = [info.observations[:] for info in infos]
        if wrong := set(map(len, by_agent)) - {len(self._sensors)}:
            raise MalformedError(
                f"it has {min(wrong)} observations, and its behavior has {len(self._sensors)}"
            )
        by_sensor = zip(*by_agent, strict=True)
        return tuple(
            sensor.read(column) for sensor, column in zip(self._sensors, by_sensor, strict=True)
        )

    def mask(self, infos: Sequence[Message]) -> np.ndarray | None:
        """True where allowed, which is the reverse of the wire."""
        choices = self.spec.actions.choices
        flags = [info.forbidden for info in infos]
        if not (choices and any(flags)):
            return None
        if wrong := set(map(len, flags)) - {0, choices}:
            raise MalformedError(f"its action mask has {min(wrong)} flags for {choices} choices")
        mask = (
            np.frombuffer(b"".join(each or bytes(choices) for each in flags), np.uint8).reshape(
                -1, choices
            )
            == 0
        )
        if not np.logical_or.reduceat(mask, self._branch_starts, axis=1).all():
            raise MalformedError("its action mask forbids every choice of a branch")
        return mask

    @staticmethod
    def rewards(infos: Sequence[Message]) -> np.ndarray:
        """[2, agents]: their own, and their groups'."""
        rewards = np.array(
            [[info.reward for info in infos], [info.group_reward for info in infos]], np.float32
        )
        if not np.isfinite(rewards).all():
            raise MalformedError("its reward is NaN or infinite")
        return rewards
