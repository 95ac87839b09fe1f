"""The log on which envs remark on what they read, and a way to hear each remark only once."""

import contextlib
import logging
from collections.abc import Iterator

# A notice's first sentence says what it is about, and leaves the values that were seen to the next.
logger = logging.getLogger("sparring.envs")


@contextlib.contextmanager
def notices_once() -> Iterator[None]:
    """Drop repeated notices. A run builds its env again and again, to measure its agents."""
    given: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        subject, _, _ = record.getMessage().partition(". ")
        was_given = subject in given
        given.add(subject)
        return not was_given

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)
