"""Where a run's time goes."""

import contextlib
import time
from collections.abc import Iterator


class Stopwatch:
    """Adds up seconds by phase, as in `with stopwatch("learning"): ...`.

    The time of a phase inside another counts for the inner one alone.

    Attributes:
        seconds: The total so far, by phase.
    """

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self._open_phases: list[str] = []  # The innermost comes last.

    @contextlib.contextmanager
    def __call__(self, phase: str) -> Iterator[None]:
        """Time a block of code as `phase`, even if it raises."""
        self._open_phases.append(phase)
        start = time.perf_counter()
        try:
            yield
        finally:
            self._open_phases.pop()
            self.credit(phase, time.perf_counter() - start)

    def credit(self, phase: str, seconds: float) -> None:
        """Add `seconds` to `phase`, and take them from the phase that is open, if there is one."""
        self.seconds[phase] = self.seconds.get(phase, 0.0) + seconds
        if self._open_phases:
            outer = self._open_phases[-1]
            self.seconds[outer] = self.seconds.get(outer, 0.0) - seconds

    def shares(self) -> str:
        """Describe the phases, largest first, as in "learning 54%, env 30%, acting 16%"."""
        total = sum(self.seconds.values()) or 1.0
        smallest_shown = total / 200  # Anything less would round to 0%.
        ranked = sorted(self.seconds.items(), key=lambda item: -item[1])
        shown = [(phase, seconds) for phase, seconds in ranked if seconds >= smallest_shown]
        return ", ".join(f"{phase} {seconds / total:.0%}" for phase, seconds in shown)
