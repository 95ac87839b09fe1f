"""Which device and how many threads a run uses."""

import contextlib
import logging
import math
from collections.abc import Iterable, Iterator

import torch

from sparring.errors import TrainerConfigError
from sparring.nn import Policy
from sparring.nn.encoders import FlatEncoder
from sparring.nn.vision import is_board
from sparring.training import Trainer
from sparring.training.global_generators import seeded_globals
from sparring.training.threads import one_thread

logger = logging.getLogger("sparring")

BFLOAT16_FEATURES = ("avx512_bf16", "amx_bf16", "bf16")  # Those of x86, and that of Arm.
ONE_THREADS_WORK = 4_000_000  # Weights times batch size.
# A convolution uses each weight many times. For each pixel, it works like this many more weights.
PIXEL_WORK = 300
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


def has_native_bfloat16(device: torch.device) -> bool:
    """Whether the device multiplies bfloat16 matrices in hardware."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type != "cpu" or not hasattr(torch.cpu, "get_capabilities"):
        return False  # An older torch has no public way to ask.
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(feature) for feature in BFLOAT16_FEATURES)


def pick_dtype(precision: str, device: torch.device) -> torch.dtype:
    """What `torch_settings.precision` comes to on this device."""
    if precision == "auto":
        return torch.bfloat16 if has_native_bfloat16(device) else torch.float32
    if precision == "float32":
        return torch.float32
    if not has_native_bfloat16(device):
        logger.warning(
            "torch_settings.precision: no native bfloat16 was found on this %s, so learning may be "
            "many times slower than in float32. With auto, it is used only where it is native.",
            device.type,
        )
    return torch.bfloat16


def suitable_threads(trainers: Iterable[Trainer], available: int) -> int:
    """As many threads as the largest trainer can use, from 1 to `available`."""
    wanted = max((_threads_for(trainer, available) for trainer in trainers), default=1)
    return min(available, max(1, wanted))


def _threads_for(trainer: Trainer, available: int) -> int:
    if trainer.context.spec is None:
        return available  # A dataset trainer's rows may be whole boards or sequences.
    weights = sum(parameter.numel() for parameter in trainer.network.parameters())
    images = [part for part in trainer.context.spec.observations if part.kind == "image"]
    weights += PIXEL_WORK * sum(math.prod(part.shape) for part in images if not is_board(part))
    batch_size = getattr(trainer.settings.hyperparameters, "batch_size", USUAL_BATCH_SIZE)
    # Each further thread costs at every kernel, so twice the threads need four times the work.
    return math.isqrt(weights * batch_size // ONE_THREADS_WORK)


@contextlib.contextmanager
def acting_threads(actors: Iterable[object]) -> Iterator[None]:
    """Use one thread while only dense policies act.

    Further threads would spin between the small products, and slow the env.
    """
    players = [getattr(actor, "policy", actor) for actor in actors]
    networks = [player for player in players if isinstance(player, torch.nn.Module)]
    with one_thread() if all(map(_is_light, networks)) else contextlib.nullcontext():
        yield


def _is_light(network: torch.nn.Module) -> bool:
    """Whether it is a policy of dense layers, be it built in or a plugin's."""
    if not isinstance(network, Policy):
        return False
    return all(type(encoder) is FlatEncoder for encoder in network.body.encoders)


@contextlib.contextmanager
def borrowed_torch(seed: int) -> Iterator[None]:
    """Seed the global generators. Afterwards, they and the thread count are as they were."""
    threads = torch.get_num_threads()
    with seeded_globals(seed):
        try:
            yield
        finally:
            torch.set_num_threads(threads)
