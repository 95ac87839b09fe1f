"""What the process of a sweep's trial runs: `sparring train`, until it is done or its standard input closes."""

import atexit
import os
import signal
import sys
import threading
import time

from sparring.cli import main
from sparring.sweep.trial import GRACE, kill_group


def stop_when_closed(lifeline: int) -> None:
    os.read(lifeline, 1)
    signal.raise_signal(signal.SIGTERM)  # The loop saves at the end of its round.
    time.sleep(GRACE)
    kill_group(os.getpid())
    os._exit(1)


def clear_up_if_orphaned(parent: int) -> None:
    """End what the env left running, since nobody else will."""
    if os.getppid() != parent:
        kill_group(os.getpid())


if __name__ == "__main__":
    atexit.register(clear_up_if_orphaned, os.getppid())  # Registered first, it runs last.
    signal.signal(
        signal.SIGTERM, signal.default_int_handler
    )  # Before the loop starts, unwind and close the envs.
    threading.Thread(target=stop_when_closed, args=(os.dup(0),), daemon=True).start()
    os.dup2(
        os.open(os.devnull, os.O_RDONLY), 0
    )  # An env that asks for input must not wait for ever.
    sys.exit(main())
