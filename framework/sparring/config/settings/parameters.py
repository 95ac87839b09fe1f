"""The `environment_parameters` section: samplers, lessons and curricula."""

from typing import TYPE_CHECKING, Literal

import attrs
from attrs.validators import ge

if TYPE_CHECKING:
    import numpy as np

SamplerType = Literal["constant", "uniform", "gaussian", "multirangeuniform"]

# The keys of `sampler_parameters` for each type.
SAMPLER_PARAMETERS = {
    "constant": ("seed", "value"),
    "uniform": ("seed", "min_value", "max_value"),
    "gaussian": ("seed", "mean", "st_dev"),
    "multirangeuniform": ("seed", "intervals"),
}


@attrs.frozen(kw_only=True)
class Sampler:
    """Where an environment parameter's values come from. Only the fields of its own type count.

    Attributes:
        sampler_type: `constant`, `uniform`, `gaussian` or `multirangeuniform`.
        seed: Seeds this parameter's draws. -1 derives a seed from the run's.
        value: What a `constant` always gives.
        min_value: The lower end of a `uniform`.
        max_value: The upper end of a `uniform`.
        mean: The mean of a `gaussian`.
        st_dev: The standard deviation of a `gaussian`.
        intervals: The `(low, high)` ranges of a `multirangeuniform`. Each is drawn in proportion
            to its width.
    """

    sampler_type: SamplerType = "constant"
    seed: int = attrs.field(default=-1, validator=ge(-1))
    value: float = 0.0
    min_value: float = 0.0
    max_value: float = 1.0
    mean: float = 1.0
    st_dev: float = attrs.field(default=1.0, validator=ge(0))
    intervals: tuple[tuple[float, float], ...] = ((0.0, 1.0),)

    def __attrs_post_init__(self) -> None:
        if self.min_value > self.max_value:
            raise ValueError(
                f"min_value ({self.min_value}) may not exceed max_value ({self.max_value})"
            )
        if not self.intervals or any(low > high for low, high in self.intervals):
            raise ValueError(
                "intervals must be one or more pairs, each with its smaller number first"
            )

    def draw(self, rng: "np.random.Generator") -> float:
        """Draw one value.

        Args:
            rng: The generator to draw from. Seeding it is up to the caller: `seed` is not read
                here. A constant leaves it untouched.

        Returns:
            The parameter's next value.
        """
        if self.sampler_type == "constant":
            return self.value
        if self.sampler_type == "uniform":
            return float(rng.uniform(self.min_value, self.max_value))
        if self.sampler_type == "gaussian":
            return float(rng.normal(self.mean, self.st_dev))

        # If every interval is a single point, they are equally likely.
        widths = [high - low for low, high in self.intervals]
        chances = [width / sum(widths) for width in widths] if any(widths) else None
        chosen = rng.choice(len(widths), p=chances)
        low, high = self.intervals[chosen]
        return float(rng.uniform(low, high))


@attrs.frozen(kw_only=True)
class CompletionCriteria:
    """When a lesson ends.

    Attributes:
        behavior: The entry of `behaviors` whose progress or returns are measured.
        measure: `reward` is the mean of recent returns, and `progress` is the step divided by
            `max_steps`.
        min_lesson_length: How many episodes are needed first, and how many returns are averaged.
        signal_smoothing: Whether a quarter of the previous reward measure is mixed into the new.
        threshold: The lesson ends once the measure exceeds this. From 0 to 1 for `progress`.
        require_reset: Whether all episodes restart when the lesson ends.
    """

    behavior: str
    measure: Literal["progress", "reward"] = "reward"
    min_lesson_length: int = attrs.field(default=0, validator=ge(0))
    signal_smoothing: bool = True
    threshold: float = 0.0
    require_reset: bool = False

    def __attrs_post_init__(self) -> None:
        if self.measure == "progress" and not 0 <= self.threshold <= 1:
            raise ValueError(
                f"a threshold for progress must lie between 0 and 1, not {self.threshold}"
            )


@attrs.frozen(kw_only=True)
class Lesson:
    """One stage of a curriculum. A parameter without a curriculum has one, named after it.

    Attributes:
        name: What messages call the lesson.
        value: Where the parameter's values come from during the lesson.
        completion_criteria: When the next lesson begins. It has no effect on the last one.
    """

    name: str
    value: Sampler
    completion_criteria: CompletionCriteria | None = None


# The lessons of one parameter, in order.
Curriculum = tuple[Lesson, ...]
