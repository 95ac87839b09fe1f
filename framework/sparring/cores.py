"""How many cores this process may use."""

import math
import os
from pathlib import Path

# A container's limit, as its microseconds of CPU time in each period, or `max`, and that period.
CPU_LIMIT = Path("/sys/fs/cgroup/cpu.max")


def usable_cores() -> int:
    """Only Linux says which cores are ours. Elsewhere, all of them count."""
    if not hasattr(os, "sched_getaffinity"):
        return os.cpu_count() or 1
    cores = len(os.sched_getaffinity(0))
    try:
        quota, period = map(int, CPU_LIMIT.read_text("ascii").split())
    except (OSError, ValueError):
        return cores
    return min(cores, math.ceil(quota / period))
