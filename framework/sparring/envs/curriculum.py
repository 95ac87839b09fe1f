"""Which lesson each environment parameter is in."""

from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from sparring.config import CompletionCriteria, Lesson, Sampler
from sparring.seeds import derive_seed
from sparring.specs import State


@attrs.define
class _Standing:
    """One parameter's lesson, and the evidence gathered since that lesson began."""

    lesson: int = 0
    returns: list[float] = attrs.field(
        factory=list
    )  # The last `min_lesson_length`, or the last one.
    measure: float | None = None  # Their mean, smoothed if that is asked for.

    def completes(
        self, criteria: CompletionCriteria, returns: Sequence[float], progress: float | None
    ) -> bool:
        window = max(1, criteria.min_lesson_length)
        keep = 0.25 if criteria.signal_smoothing else 0.0
        for value in (
            returns
        ):  # Episode by episode, so that the size of a round does not change the measure.
            self.returns.append(value)
            del self.returns[:-window]
            if len(self.returns) == window:
                mean = sum(self.returns) / window
                # Smoothing starts at the first mean: a start at 0 would pass a negative threshold early.
                self.measure = mean if self.measure is None else mean + keep * (self.measure - mean)
        measure = progress if criteria.measure == "progress" else self.measure
        return (
            len(self.returns) >= criteria.min_lesson_length
            and measure is not None
            and measure > criteria.threshold
        )


class EnvironmentParameterManager:
    """Moves each parameter through its lessons, independently of the others and never back."""

    def __init__(
        self, parameters: Mapping[str, Sequence[Lesson]] | None = None, seed: int = 0
    ) -> None:
        self.parameters = dict(parameters or {})
        self._seed = seed
        self._standings = {name: _Standing() for name in self.parameters}

    def samplers(self) -> dict[str, Sampler]:
        """The current lessons' samplers, for `Env.set_parameters`. Each has a seed."""
        samplers = {}
        for name, number in self.lessons().items():
            sampler = self.parameters[name][number].value
            seed = (
                derive_seed(self._seed, "parameter", name, number)
                if sampler.seed == -1
                else sampler.seed
            )
            samplers[name] = attrs.evolve(sampler, seed=seed)
        return samplers

    def lessons(self) -> dict[str, int]:
        """Each parameter's current lesson, counted from 0."""
        return {name: standing.lesson for name, standing in self._standings.items()}

    def advance(
        self, returns: Mapping[str, np.ndarray], progress: Mapping[str, float]
    ) -> tuple[bool, bool]:
        """Take a round's episode returns and the fractions of `max_steps` done, both by behavior.

        Returns whether any lesson changed, and whether one that ended asks for a reset.
        """
        changed = needs_reset = False
        for name, lessons in self.parameters.items():
            standing = self._standings[name]
            criteria = lessons[standing.lesson].completion_criteria
            if criteria is None or standing.lesson == len(lessons) - 1:
                continue
            new = np.asarray(returns.get(criteria.behavior, ()), float).tolist()
            if standing.completes(criteria, new, progress.get(criteria.behavior)):
                self._standings[name] = _Standing(standing.lesson + 1)
                changed = True
                needs_reset |= criteria.require_reset
        return changed, needs_reset

    def state_dict(self) -> State:
        return {name: attrs.asdict(standing) for name, standing in self._standings.items()}

    def load_state_dict(self, state: State) -> None:
        """The config may have changed: a new parameter starts at its first lesson, a shortened one is at its last."""
        for name, lessons in self.parameters.items():
            standing = _Standing(**state.get(name, {}))
            self._standings[name] = (
                standing if standing.lesson < len(lessons) else _Standing(len(lessons) - 1)
            )
