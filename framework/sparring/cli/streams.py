"""The command's standard streams: the log goes to stderr, and stdout may be closed early."""

import contextlib
import logging
import os
import select
import sys
from collections.abc import Iterator


class StderrHandler(logging.Handler):
    """Prints to whatever `sys.stderr` is at that moment, since a live display redirects it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno == logging.WARNING else ""
        say(prefix + self.format(record))


def say(text: str) -> None:
    """Print to stderr. Its terminal may have closed, which must not change the exit status."""
    with contextlib.suppress(OSError):
        print(text, file=sys.stderr)


@contextlib.contextmanager
def logging_to_stderr(debug: bool) -> Iterator[None]:
    """Show Sparring's log for the length of one command, and then leave the logger as it was."""
    log = logging.getLogger("sparring")
    handler = StderrHandler()
    level_before = log.level
    log.addHandler(handler)
    log.setLevel(logging.DEBUG if debug else logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level_before)


def stdout_is_broken() -> bool:
    """Whether standard output is a pipe whose reader has left, as in `sparring plugins | head`."""
    try:
        poll = select.poll()
        poll.register(sys.stdout.fileno(), select.POLLERR)
        return bool(poll.poll(0))
    except (OSError, AttributeError):
        return False  # Windows has no `poll`, and a redirected stream may have no descriptor.


def silence_dead_streams() -> None:
    """Send each standard stream nowhere if it holds text that it cannot deliver.

    Otherwise Python's last flush would fail too, and replace the exit status with 120.
    """
    for stream in (sys.stdout, sys.stderr):
        if stream is None:  # The process was started without it.
            continue
        try:
            stream.flush()
        except OSError:
            nowhere = os.open(os.devnull, os.O_WRONLY)
            os.dup2(nowhere, stream.fileno())
