"""Ctrl-C and SIGTERM, turned into a flag that the loop reads."""

import signal
import threading
import time
from pathlib import Path
from typing import Any, Self

# Wrappers such as `timeout` send one signal twice, so a repeat within this time is not a second.
REPEAT_SECONDS = 1


class Interrupted(KeyboardInterrupt):
    """A signal ended the run, which was saved first.

    Args:
        signal_number: The signal that came, such as `signal.SIGINT`.
        path: The run's folder.

    Attributes:
        exit_status: What a shell reports for that signal: 128 plus its number.
    """

    def __init__(self, signal_number: int, path: Path) -> None:
        name = signal.Signals(signal_number).name
        super().__init__(f"Stopped by {name}. {path} is saved; go on with --resume.")
        self.exit_status = 128 + signal_number


class StopRequest:
    """Within its block, a signal only sets `signal_number`.

    A second Ctrl-C stops at once, for a round that hangs.
    """

    def __init__(self) -> None:
        self.signal_number = 0
        self._requested_at = 0.0
        self._previous_handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # No other may handle signals.
            for number in (signal.SIGINT, signal.SIGTERM):
                self._previous_handlers[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous_handlers.items():
            signal.signal(number, handler)

    def request(self, number: int) -> None:
        """Act as if that signal had come. 0 is none."""
        if number and not self.signal_number:
            self._requested_at = time.monotonic()
            self.signal_number = number

    def _handle(self, number: int, _: object) -> None:
        is_second = self.signal_number and time.monotonic() - self._requested_at > REPEAT_SECONDS
        if is_second and number == signal.SIGINT:
            raise KeyboardInterrupt
        self.request(number)
