"""Whether a sweep's trials fit in this machine's memory, alone and side by side."""

from collections.abc import Sequence

from sparring.config import RunConfig
from sparring.config.footprint import gibibytes, least_bytes, machine_memory, require_memory
from sparring.errors import InputError, TrainerConfigError
from sparring.sweep.grid import Setting
from sparring.sweep.labels import label

PROCESS_BYTES = 100 * 2**20  # Less than any process takes that has imported torch.


def trials_that_fit(points: Sequence[tuple[Setting, RunConfig]]) -> int:
    """How many trials of the most demanding setting the memory holds at once.

    Raises:
        TrainerConfigError: A setting does not fit even alone.
    """
    for setting, config in points:
        try:
            require_memory(config)
        except TrainerConfigError as error:
            which = f"That is with {label(setting.values)}. " if setting.values else ""
            raise TrainerConfigError(f"{error}\n{which}Nothing was trained.") from error
    largest = max(least_bytes(config) for _, config in points)
    return max(1, machine_memory() // (PROCESS_BYTES + largest))


def refuse_too_many_jobs(jobs: int, fitting: int) -> None:
    """Raise `InputError` if `jobs` trials are to run at once, where only `fitting` can."""
    if jobs > fitting:
        raise InputError(
            f"--jobs: {jobs:,} trials at once do not fit in this machine's "
            f"{gibibytes(machine_memory())} of memory. Give at most {fitting:,}."
        )
