"""Which device and how many threads a run uses."""

import contextlib
import math
from collections.abc import Iterable, Iterator

import torch

from sparring.errors import TrainerConfigError
from sparring.nn import CorrelatedNoise
from sparring.nn.shortcut import is_dense_policy
from sparring.training import Trainer
from sparring.training.global_generators import seeded_globals

ONE_THREADS_WORK = 5_000_000  # Weights times batch size.
USUAL_BATCH_SIZE = 256  # For a trainer whose hyperparameters name none.


def pick_device(name: str | None) -> torch.device:
    """The named device once it has proved usable, or without a name CUDA where there is one."""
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
    """As many threads as the largest trainer can use, from 1 to `available`."""
    wanted = max((_threads_for(trainer, available) for trainer in trainers), default=1)
    return min(available, max(1, wanted))


def _threads_for(trainer: Trainer, available: int) -> int:
    if trainer.context.spec is None:
        return available  # A dataset trainer's rows may be whole boards or sequences.
    weights = sum(parameter.numel() for parameter in trainer.network.parameters())
    batch_size = getattr(trainer.settings.hyperparameters, "batch_size", USUAL_BATCH_SIZE)
    # Each further thread costs at every kernel, so twice the threads need four times the work.
    return math.isqrt(weights * batch_size // ONE_THREADS_WORK)


@contextlib.contextmanager
def acting_threads(actors: Iterable[object]) -> Iterator[None]:
    """Use one thread while only dense policies act.

    Further threads would spin between the small products, and slow the env.
    """
    players = [actor.policy if isinstance(actor, CorrelatedNoise) else actor for actor in actors]
    networks = [player for player in players if isinstance(player, torch.nn.Module)]
    with one_thread() if all(map(is_dense_policy, networks)) else contextlib.nullcontext():
        yield


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Let torch use one thread for a while."""
    threads = torch.get_num_threads()
    if threads == 1:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextlib.contextmanager
def borrowed_torch(seed: int) -> Iterator[None]:
    """Seed the global generators. Afterwards, they and the thread count are as they were."""
    threads = torch.get_num_threads()
    with seeded_globals(seed):
        try:
            yield
        finally:
            torch.set_num_threads(threads)
