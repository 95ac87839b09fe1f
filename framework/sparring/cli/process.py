"""Tuning that affects a whole process, and so is for the `sparring` command alone."""

import atexit
import ctypes
import gc
import sys

# From glibc's malloc.h.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3


def tune_process() -> None:
    """Set up the garbage collector and the allocator. Never call this in another's program."""
    # Searching torch's many objects for cycles slows the start and the exit.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    _keep_freed_memory()


def _keep_freed_memory() -> None:
    """glibc hands large blocks back at once, so each gradient step would fault them in anew."""
    if sys.platform != "linux":
        return
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)  # musl has none.
    if mallopt is not None:
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(M_TRIM_THRESHOLD, 128 * 2**20)
