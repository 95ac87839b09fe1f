"""What a survey means for one behavior, in the terms that the recipes choose by."""

import attrs

from sparring.running.starter.survey import BehaviorSurvey, Survey, is_picture
from sparring.specs import BehaviorSpec

# Holding actions is worth it if that spreads the observations at least this much more widely.
USEFUL_REACH = 1.1
MANY_JOINTS = 3  # Continuous actions.


@attrs.frozen
class Task:
    """One behavior of a surveyed env.

    Attributes:
        survey: What random play showed of the whole env.
        name: The behavior.
        is_atari: Whether the env has Atari's standard preprocessing.
        workers: How many processes will step the env.
    """

    survey: Survey
    name: str
    is_atari: bool
    workers: int

    @property
    def seen(self) -> BehaviorSurvey:
        return self.survey.behaviors[self.name]

    @property
    def spec(self) -> BehaviorSpec:
        return self.seen.spec

    @property
    def has_rivals(self) -> bool:
        return self.survey.has_rivals

    @property
    def is_continuous(self) -> bool:
        return self.spec.actions.continuous > 0

    @property
    def has_many_joints(self) -> bool:
        return self.spec.actions.continuous >= MANY_JOINTS and not self.has_rivals

    @property
    def can_fall(self) -> bool:
        """Whether it steers with continuous actions, and random ones soon end its episode."""
        return self.is_continuous and self.seen.ends_early and not self.has_rivals

    @property
    def sees_only_measurements(self) -> bool:
        """Whether its observations are all vectors, and hold more than flags."""
        are_vectors = all(part.kind == "vector" for part in self.spec.observations)
        return are_vectors and not self.seen.has_only_flags

    @property
    def sees_pictures(self) -> bool:
        """Whether it sees images, and all of them are too large to be boards."""
        images = [part for part in self.spec.observations if part.kind == "image"]
        return bool(images) and all(map(is_picture, images))

    @property
    def sees_boards(self) -> bool:
        has_image = any(part.kind == "image" for part in self.spec.observations)
        return has_image and not self.sees_pictures

    @property
    def needs_persistence(self) -> bool:
        """Whether dithering finds nothing to learn from, and holding actions gets further."""
        return not self.seen.has_feedback and self.seen.reach_of_persistence >= USEFUL_REACH

    @property
    def env_seconds(self) -> float:
        """What the trainer will wait for the env, for each decision."""
        # Workers are never quite in step, so each further one saves less than its share.
        return self.survey.step_seconds / (1 + 0.5 * max(0, self.workers - 1))

    def describe(self) -> str:
        """The spaces and what random play saw, as sentences."""
        spec = self.spec
        observations = [f"{part.kind} {list(part.shape)}" for part in spec.observations]
        actions = []
        if spec.actions.continuous:
            actions.append(f"{spec.actions.continuous} continuous")
        if spec.actions.branches:
            actions.append(f"discrete {list(spec.actions.branches)}")
        return (
            f"Observations: {', '.join(observations)}. Actions: {', '.join(actions)}. "
            f"In {self.seen.steps:,} random steps, {self.seen.episodes:,} episodes ended, "
            f"and the largest reward or penalty was {self.seen.largest_reward:.3g}."
        )
