"""Ctrl-C and SIGTERM, turned into a flag that the loop reads."""

import signal
import threading
import time
from pathlib import Path
from typing import Any, Self


class Interrupted(KeyboardInterrupt):
    """A signal ended the run, which was saved first."""

    def __init__(self, signal_number: int, path: Path) -> None:
        super().__init__(
            f"Stopped by {signal.Signals(signal_number).name}. {path} is saved; go on with --resume."
        )
        self.exit_status = 128 + signal_number


class StopRequest:
    """Within it, a signal only sets `signal_number`. A second Ctrl-C stops at once, for a round that hangs."""

    def __init__(self) -> None:
        self.signal_number = 0
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # No other may handle signals.
            self._previous = {
                number: signal.signal(number, self._note)
                for number in (signal.SIGINT, signal.SIGTERM)
            }
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def request(self, number: int) -> None:
        """Act as if that signal had come. 0 is none."""
        if number and not self.signal_number:
            self.signal_number = number
            self._first = time.monotonic()

    def _note(self, number: int, _: object) -> None:
        # Wrappers such as `timeout` send one signal twice.
        if self.signal_number and number == signal.SIGINT and time.monotonic() - self._first > 1:
            raise KeyboardInterrupt
        self.request(number)
