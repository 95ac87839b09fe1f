"""Ctrl-C and other signals, turned into a flag that the loop reads."""

import contextlib
import logging
import signal
import threading
import time
from pathlib import Path
from typing import Any, Self

logger = logging.getLogger("sparring")

# A closed terminal, the warnings of job schedulers, a limit on CPU time, and Windows' Ctrl-Break.
# Each is taken only where it would kill the process, so `nohup` and a program's own handlers hold.
FATAL_SIGNALS = ("SIGHUP", "SIGUSR1", "SIGUSR2", "SIGXCPU", "SIGBREAK")
# Wrappers such as `timeout` send one signal twice, so a repeat within this time is not a second.
REPEAT_SECONDS = 1


class Interrupted(KeyboardInterrupt):
    """A signal ended the run, which was saved first.

    Args:
        signal_number: The signal that came, such as `signal.SIGINT`.
        path: The run's folder.

    Attributes:
        exit_status: What a shell reports for that signal: 128 plus its number.
        path: The run's folder, which `evaluate` and `load_agent` take.
    """

    def __init__(self, signal_number: int, path: Path) -> None:
        name = signal.Signals(signal_number).name
        super().__init__(f"Stopped by {name}. {path} is saved; go on with --resume.")
        self.path = path
        self.exit_status = 128 + signal_number


class StopRequest:
    """Within its block, a signal only sets `signal_number`.

    A second Ctrl-C raises `KeyboardInterrupt` at once, for a round that hangs.

    Args:
        notice: What to log as soon as the first signal comes.
    """

    def __init__(self, notice: str | None = None) -> None:
        self._notice = notice
        self.signal_number = 0
        self._requested_at = 0.0
        self._previous_handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # No other may handle signals.
            for number in (signal.SIGINT, signal.SIGTERM, *_unhandled_fatal_signals()):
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
            if self._notice:
                # A stream refuses this if the signal came in the middle of a write to it.
                with contextlib.suppress(RuntimeError):
                    logger.warning(self._notice)

    def _handle(self, number: int, _: object) -> None:
        is_second = self.signal_number and time.monotonic() - self._requested_at > REPEAT_SECONDS
        if is_second and number == signal.SIGINT:
            raise KeyboardInterrupt
        self.request(number)


def _unhandled_fatal_signals() -> list[int]:
    numbers = [getattr(signal, name) for name in FATAL_SIGNALS if hasattr(signal, name)]
    return [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
