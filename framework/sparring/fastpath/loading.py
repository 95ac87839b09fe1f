"""The one door to the fast path: the switch, and the late import of what lies behind it."""

import contextlib
import functools
import logging
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import NamedTuple

import torch
from torch import nn

from sparring.fastpath.recorded import Recorded

logger = logging.getLogger("sparring")

# A context variable and not an argument, since a plugin builds its `Optimizer` without a config.
_wanted: ContextVar[bool] = ContextVar("fast_path", default=True)


class FastPath(NamedTuple):
    """The functions of `fused_adam.py`, `module_hooks.py` and `replaying.py`, once they work."""

    adam_step: Callable[..., None]
    has_hooks: Callable[[nn.Module], bool]
    record: Callable[..., Recorded]


@contextlib.contextmanager
def switched(on: bool) -> Iterator[None]:
    """Apply `torch_settings.fast_path` to whatever is built within the block."""
    token = _wanted.set(on)
    try:
        yield
    finally:
        _wanted.reset(token)


def load() -> FastPath | None:
    """The fast path, or None if it is switched off or this torch lacks what it needs."""
    return _load_and_check() if _wanted.get() else None


@functools.cache
def _load_and_check() -> FastPath | None:
    try:
        from sparring.fastpath.fused_adam import adam_step
        from sparring.fastpath.module_hooks import has_hooks
        from sparring.fastpath.replaying import record
        from sparring.fastpath.self_check import check_this_torch

        check_this_torch()
    except Exception as error:  # A private part may change in any way.
        logger.warning(
            "The fast path does not work with torch %s (%s: %s), so the plain code runs instead. "
            "It learns alike, but more slowly on small networks. "
            "To train without this warning, set torch_settings.fast_path to false.",
            torch.__version__,
            type(error).__name__,
            str(error).partition("\n")[0],
        )
        return None
    return FastPath(adam_step, has_hooks, record)
