"""The `environment_parameters` section."""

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
    """Where a parameter's values come from. Only the fields of its own type count."""

    sampler_type: SamplerType = "constant"
    seed: int = attrs.field(default=-1, validator=ge(-1))  # -1 derives one from the run's seed.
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
        if self.sampler_type == "constant":
            return self.value
        if self.sampler_type == "uniform":
            return float(rng.uniform(self.min_value, self.max_value))
        if self.sampler_type == "gaussian":
            return float(rng.normal(self.mean, self.st_dev))
        widths = [high - low for low, high in self.intervals]
        chances = (
            [width / sum(widths) for width in widths] if any(widths) else None
        )  # Even over the whole union.
        low, high = self.intervals[rng.choice(len(widths), p=chances)]
        return float(rng.uniform(low, high))


@attrs.frozen(kw_only=True)
class CompletionCriteria:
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
    """One stage of a curriculum. A parameter without a curriculum has one lesson, named after it."""

    name: str
    value: Sampler
    completion_criteria: CompletionCriteria | None = None  # Has no effect on the last lesson.


Curriculum = tuple[Lesson, ...]
