"""Showing how far a resume has come with playing the running episodes again."""

import logging
import time

logger = logging.getLogger("sparring")

REPORT_SECONDS = 3


class ReplayProgress:
    """Logs the share of `total` steps that has been replayed, every few seconds."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._done = 0
        self._reported_at = time.monotonic()

    def advance(self, steps: int) -> None:
        """Count some more steps as played."""
        self._done += steps
        now = time.monotonic()
        if now - self._reported_at >= REPORT_SECONDS:
            self._reported_at = now
            logger.info("Replaying the running episodes: %d%%.", 100 * self._done // self._total)
