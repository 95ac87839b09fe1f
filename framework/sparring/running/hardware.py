"""Which device and how many threads a run uses."""

import contextlib
from collections.abc import Iterable, Iterator

import torch

from sparring.errors import TrainerConfigError
from sparring.training import Trainer

# Weights times batch size. Below this, handing work to a second thread costs more than it saves.
WORTH_THREADS = 2e7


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


@contextlib.contextmanager
def borrowed_torch(seed: int) -> Iterator[None]:
    """Seed torch's global generator, and afterwards give it and the thread count back as they were."""
    threads = torch.get_num_threads()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
