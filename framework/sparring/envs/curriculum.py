"""Which lesson each environment parameter is in."""

from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from sparring.config import CompletionCriteria, Lesson, Sampler
from sparring.seeds import derive_seed
from sparring.specs import State

# With `signal_smoothing`, the weight that the previous measure keeps.
_SMOOTHING = 0.25


@attrs.define
class _LessonState:
    """One parameter's lesson, and the evidence gathered since that lesson began.

    Attributes:
        lesson: The lesson's number, counted from 0.
        returns: The last `min_lesson_length` episode returns, or the last one if that is 0.
        measure: Their mean, smoothed if that is asked for. None until there are enough.
    """

    lesson: int = 0
    returns: list[float] = attrs.field(factory=list)
    measure: float | None = None

    def add_returns(self, returns: Sequence[float], criteria: CompletionCriteria) -> None:
        """Update the measure episode by episode, so that the size of a round does not matter."""
        window = max(1, criteria.min_lesson_length)
        smoothing = _SMOOTHING if criteria.signal_smoothing else 0.0
        for value in returns:
            self.returns.append(value)
            del self.returns[:-window]
            if len(self.returns) < window:
                continue

            mean = sum(self.returns) / window
            if self.measure is None:
                # Smoothing from 0 would pass a negative threshold early.
                self.measure = mean
            else:
                self.measure = mean + smoothing * (self.measure - mean)

    def is_complete(self, criteria: CompletionCriteria, progress: float | None) -> bool:
        if len(self.returns) < criteria.min_lesson_length:
            return False
        measure = progress if criteria.measure == "progress" else self.measure
        return measure is not None and measure > criteria.threshold


class EnvironmentParameterManager:
    """Moves each parameter through its lessons, independently of the others and never back.

    Args:
        parameters: The lessons of each parameter, as in `RunConfig.environment_parameters`.
        seed: The run's seed. Samplers that have no seed of their own get one derived from it.

    Attributes:
        parameters: The lessons of each parameter, by its name.
    """

    def __init__(
        self, parameters: Mapping[str, Sequence[Lesson]] | None = None, seed: int = 0
    ) -> None:
        self.parameters = dict(parameters or {})
        self._seed = seed
        self._states = {name: _LessonState() for name in self.parameters}

    def samplers(self) -> dict[str, Sampler]:
        """Get the samplers of the current lessons, for `Env.set_parameters`.

        Returns:
            A sampler with a seed for each parameter, by name.
        """
        samplers = {}
        for name, lesson in self.lessons().items():
            sampler = self.parameters[name][lesson].value
            seed = sampler.seed
            if seed == -1:
                seed = derive_seed(self._seed, "parameter", name, lesson)
            samplers[name] = attrs.evolve(sampler, seed=seed)
        return samplers

    def lessons(self) -> dict[str, int]:
        """Get the current lessons.

        Returns:
            The number of each parameter's lesson, counted from 0.
        """
        return {name: state.lesson for name, state in self._states.items()}

    def advance(
        self, returns: Mapping[str, np.ndarray], progress: Mapping[str, float]
    ) -> tuple[bool, bool]:
        """Take the outcome of a round, and move each parameter on by at most one lesson.

        Args:
            returns: By behavior, the returns `[episodes]` of the episodes that ended in the round.
            progress: By behavior, the fraction of `max_steps` that is done.

        Returns:
            Whether any lesson changed, and whether one that ended asks for a reset of the env.
        """
        changed = False
        needs_reset = False
        for name, lessons in self.parameters.items():
            state = self._states[name]
            criteria = lessons[state.lesson].completion_criteria
            if criteria is None or state.lesson == len(lessons) - 1:
                continue

            new_returns = np.asarray(returns.get(criteria.behavior, ()), float)
            state.add_returns(new_returns.tolist(), criteria)
            if state.is_complete(criteria, progress.get(criteria.behavior)):
                self._states[name] = _LessonState(state.lesson + 1)
                changed = True
                needs_reset |= criteria.require_reset
        return changed, needs_reset

    def state_dict(self) -> State:
        """Describe the curricula for a checkpoint.

        Returns:
            Each parameter's lesson and its latest returns, as plain data.
        """
        return {name: attrs.asdict(state) for name, state in self._states.items()}

    def load_state_dict(self, state: State) -> None:
        """Go on from a checkpoint, whose config may have had other curricula.

        A new parameter starts at its first lesson. One whose saved lesson no longer exists goes
        to its last.

        Args:
            state: What `state_dict` returned.
        """
        for name, lessons in self.parameters.items():
            saved = _LessonState(**state.get(name, {}))
            if saved.lesson >= len(lessons):
                saved = _LessonState(len(lessons) - 1)
            self._states[name] = saved
