"""Wording the fault that ends a run: what happened, and what has become of the run."""

import contextlib
import logging
import traceback
from collections.abc import Iterator

from sparring.errors import SparringError

logger = logging.getLogger("sparring")


class Outcome(str):
    """The note on a foreign exception that says what was saved, and how to go on."""


def add_outcome(fault: BaseException, text: str) -> None:
    """Have the fault say what has become of the run. Its type stays, for those who catch it."""
    if isinstance(fault, SparringError) and len(fault.args) == 1:
        fault.args = (f"{fault.args[0]}\n{text}",)  # Only the message of such an error is shown.
    else:
        fault.add_note(Outcome(text))


def outcome_of(fault: BaseException) -> str | None:
    """The note that `add_outcome` has left on a foreign exception, if any."""
    notes = getattr(fault, "__notes__", ())
    return next((note for note in notes if isinstance(note, Outcome)), None)


def describe_fault(fault: BaseException) -> str:
    """Give Sparring's own message as it is, and any other with its type and its place."""
    if isinstance(fault, SparringError):
        return str(fault)
    what = f"{type(fault).__name__}: {fault}".removesuffix(": ")
    return f"{what} ({_place_of(fault)})."


@contextlib.contextmanager
def exit_as_error() -> Iterator[None]:
    """Turn `sys.exit` into an error, since its status could pass for that of a finished run."""
    try:
        yield
    except SystemExit as stop:
        raise SparringError(
            f"The run was ended by sys.exit({stop.code!r}) ({_place_of(stop)})."
        ) from stop


@contextlib.contextmanager
def hiding_later_faults() -> Iterator[None]:
    """For clearing up after a fault. What has failed once may fail again, and hide the cause."""
    try:
        yield
    except (Exception, SystemExit):
        logger.debug("Another fault followed the first.", exc_info=True)


def _place_of(fault: BaseException) -> str:
    frame = traceback.extract_tb(fault.__traceback__)[-1]
    return f"{frame.filename}, line {frame.lineno}, in {frame.name}"
