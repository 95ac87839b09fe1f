"""Which device and how many threads a run uses."""

import contextlib
import ctypes
import math
import sys
from collections.abc import Iterable, Iterator

import torch

from sparring.errors import TrainerConfigError
from sparring.nn.shortcut import Shortcut
from sparring.training import Trainer

ONE_THREADS_WORK = 5_000_000  # Weights times batch size.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # From malloc.h.


def pick_device(name: str | None) -> torch.device:
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise TrainerConfigError(
            f"torch_settings.device: {name!r} cannot be used: {cause}. Try cpu."
        ) from error
    return device


def suitable_threads(trainers: Iterable[Trainer], available: int) -> int:
    """Each further thread costs at every kernel, so twice the threads need four times the work."""

    def threads(trainer: Trainer) -> int:
        if (
            trainer.context.spec is None
        ):  # A dataset trainer's rows may be whole boards or sequences.
            return available
        weights = sum(parameter.numel() for parameter in trainer.network.parameters())
        return math.isqrt(
            weights
            * getattr(trainer.settings.hyperparameters, "batch_size", 256)
            // ONE_THREADS_WORK
        )

    return min(available, max([1, *map(threads, trainers)]))


@contextlib.contextmanager
def acting_threads(actors: Iterable[object]) -> Iterator[None]:
    """One thread while only dense policies act. Others would spin between their small products, and slow the env."""
    threads = torch.get_num_threads()
    lowered = threads > 1 and all(
        Shortcut.suits(actor) for actor in actors if isinstance(actor, torch.nn.Module)
    )
    if lowered:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        if lowered:
            torch.set_num_threads(threads)


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the system at once, so each gradient step would fault their pages in anew."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(M_TRIM_THRESHOLD, 128 * 2**20)


@contextlib.contextmanager
def borrowed_torch(seed: int) -> Iterator[None]:
    """Seed torch's global generator, and afterwards give it and the thread count back as they were."""
    _keep_freed_memory()
    threads = torch.get_num_threads()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
