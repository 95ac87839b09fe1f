"""Stopping a network that is too large for the machine while it is being built."""

import contextlib
import re
from collections.abc import Iterator

from torch import nn

from sparring.config import NetworkSettings
from sparring.config.footprint import gibibytes, process_memory
from sparring.errors import TrainerConfigError

# Torch has no class for these errors: an allocation that failed, or a size beyond 64 bits.
_TOO_LARGE = re.compile(r"CPUAllocator|out of memory|size calculation overflowed|unpacking long")


@contextlib.contextmanager
def within_memory(place: str, settings: NetworkSettings, copies: int = 1) -> Iterator[None]:
    """Raise `TrainerConfigError` as soon as the modules built in the block cannot fit.

    The system lends memory only once it is written, and kills the process if it then has none. So
    each weight is counted when it is registered, which is before its values are drawn.

    Args:
        place: Whose network it is, for the message.
        settings: Its `network_settings`.
        copies: How many times each weight will be held.
    """
    available = process_memory()
    needed = 0

    def count(module: nn.Module, name: str, weight: nn.Parameter) -> None:
        nonlocal needed
        if not (nn.parameter.is_lazy(weight) or weight.is_meta):
            needed += weight.nbytes * copies
        if needed > available:
            raise MemoryError

    try:
        with nn.modules.module.register_module_parameter_registration_hook(count):
            yield
    except (MemoryError, RuntimeError, TypeError) as error:
        if not (isinstance(error, MemoryError) or _TOO_LARGE.search(str(error))):
            raise
        raise TrainerConfigError(
            f"{place}: its networks do not fit in memory, of which this machine offers "
            f"{gibibytes(available)}. Lower network_settings.hidden_units "
            f"({settings.hidden_units:,}) or another size, or make the observations smaller."
        ) from error
