"""Which device and how many threads a run uses."""

import contextlib
import ctypes
import sys
from collections.abc import Iterable, Iterator

import torch

from sparring.errors import TrainerConfigError
from sparring.training import Trainer

# Weights times batch size. Below this, handing work to a second thread costs more than it saves.
WORTH_THREADS = 2e7
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # From malloc.h.


def pick_device(name: str | None) -> torch.device:
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise TrainerConfigError(f"torch_settings.device: {name!r} cannot be used: {cause}. Try cpu.") from error
    return device


def suitable_threads(trainers: Iterable[Trainer], available: int) -> int:
    def work(trainer: Trainer) -> int:
        weights = sum(parameter.numel() for parameter in trainer.network.parameters())
        return weights * getattr(trainer.settings.hyperparameters, "batch_size", 256)

    return (
        available if any(work(trainer) >= WORTH_THREADS or trainer.context.spec is None for trainer in trainers) else 1
    )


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
