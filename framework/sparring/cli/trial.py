"""The program that a sweep's trial runs: `sparring train`, until it is asked to stop."""

import atexit
import os
import signal
import sys
import threading
import time
from pathlib import Path

from sparring.cli import main
from sparring.sweep.trial import GRACE_SECONDS, STOP_VARIABLE, kill_group

STANDARD_INPUT = 0
LOOK_SECONDS = 0.25  # Between two looks for the file that stops the trial.


def stop_when_closed(pipe: int) -> None:
    """Wait until the parent closes the pipe or dies, and then stop."""
    os.read(pipe, 1)
    stop_training()


def stop_when_pruned(marker: Path) -> None:
    """Wait until that file exists, and then stop."""
    while not marker.exists():
        time.sleep(LOOK_SECONDS)
    stop_training()


def stop_training() -> None:
    """Ask the run to stop, and use force if need be."""
    signal.raise_signal(signal.SIGTERM)  # The loop saves at the end of its round.
    time.sleep(GRACE_SECONDS)
    kill_group(os.getpid())
    os._exit(1)


def clear_up_if_orphaned(parent: int) -> None:
    """If the parent has died, end what the env left running, since nobody else will."""
    if os.getppid() != parent:
        kill_group(os.getpid())


def tie_to_parent() -> None:
    """Make this process stop when its parent asks for that or dies."""
    atexit.register(clear_up_if_orphaned, os.getppid())  # Registered first, it runs last.
    # Until the loop sets its own handler, SIGTERM raises KeyboardInterrupt, which closes the envs.
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    pipe = os.dup(STANDARD_INPUT)
    threading.Thread(target=stop_when_closed, args=(pipe,), daemon=True).start()
    if marker := os.environ.pop(STOP_VARIABLE, None):
        threading.Thread(target=stop_when_pruned, args=(Path(marker),), daemon=True).start()
    # An env that asks for input must not wait on the pipe for ever.
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, STANDARD_INPUT)


if __name__ == "__main__":
    tie_to_parent()
    sys.exit(main())
