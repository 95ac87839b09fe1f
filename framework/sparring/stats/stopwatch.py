"""Where a run's time goes."""

import contextlib
import time
from collections.abc import Iterator


class Stopwatch:
    """Adds up seconds by phase. A phase inside another counts for the inner one alone."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self._open: list[str] = []

    @contextlib.contextmanager
    def __call__(self, phase: str) -> Iterator[None]:
        self._open.append(phase)
        start = time.perf_counter()
        try:
            yield
        finally:
            self._open.pop()
            self.credit(phase, time.perf_counter() - start)

    def credit(self, phase: str, seconds: float) -> None:
        """Give `phase` seconds that were spent within the open one."""
        self.seconds[phase] = self.seconds.get(phase, 0.0) + seconds
        if self._open:
            self.seconds[self._open[-1]] = self.seconds.get(self._open[-1], 0.0) - seconds

    def shares(self) -> str:
        """Such as "learning 54%, env 30%, acting 16%": largest first, without those that round to nothing."""
        total = sum(self.seconds.values()) or 1.0
        ranked = sorted(self.seconds.items(), key=lambda item: -item[1])
        return ", ".join(
            f"{phase} {seconds / total:.0%}" for phase, seconds in ranked if seconds >= total / 200
        )
