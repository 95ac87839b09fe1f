"""How many cores this process may use."""

import os


def usable_cores() -> int:
    """Only Linux says which cores are ours. Elsewhere, all of them count."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
