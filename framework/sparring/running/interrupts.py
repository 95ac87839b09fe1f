"""Ctrl-C and SIGTERM, turned into a flag that the loop reads."""

import signal
import threading
import time
from pathlib import Path
from typing import Any, Self


class Interrupted(KeyboardInterrupt):
    """A signal ended the run, which was saved first."""

    def __init__(self, signal_number: int, path: Path) -> None:
        super().__init__(f"Stopped by {signal.Signals(signal_number).name}. {path} is saved; go on with --resume.")
        self.exit_status = 128 + signal_number


class StopRequest:
    """Within it, a signal only sets `signal_number`. A second Ctrl-C stops at once, for a round that hangs."""

    def __init__(self) -> None:
        self.signal_number = 0
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # No other may handle signals.
            self._previous = {number: signal.signal(number, self._note) for number in (signal.SIGINT, signal.SIGTERM)}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def _note(self, number: int, _: object) -> None:
        now = time.monotonic()
        if not self.signal_number:
            self.signal_number, self._first = number, now
        elif number == signal.SIGINT and now - self._first > 1:  # Wrappers such as `timeout` send one signal twice.
            raise KeyboardInterrupt
