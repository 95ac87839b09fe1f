"""How to build an env, packed for a worker. A worker never runs the main script, so it is sent what that defined."""

import contextlib
import dataclasses
import functools
import importlib
import pickle
import sys
import warnings
from collections.abc import Callable
from typing import Any

import cloudpickle

from sparring.envs.base.construction import import_callable
from sparring.errors import TrainerConfigError

_REGISTRIES = (
    ("gymnasium", "registry"),
    ("pettingzoo", "aec_registry"),
    ("pettingzoo", "parallel_registry"),
)


def pack(build: Callable[..., Any]) -> bytes:
    """`build`, and the ids that are registered here, any of which it may make."""
    registries = {
        (module, name): [
            _packed_entry(spec) for spec in getattr(sys.modules[module], name).values()
        ]
        for module, name in _REGISTRIES
        if hasattr(sys.modules.get(module), name)
    }
    try:
        return pickle.dumps((registries, cloudpickle.dumps(build)))
    except Exception as error:
        raise TrainerConfigError(
            f"environment.workers: the environment cannot be sent to a worker ({type(error).__name__}: {error}). "
            "Define it in a module that can be imported, or set workers to 0."
        ) from error


def unpack(parcel: bytes) -> Callable[..., Any]:
    registries, build = pickle.loads(parcel)
    warnings.filterwarnings(
        "ignore", ".*Overriding environment"
    )  # A package registers its ids again on import.
    for (module, name), entries in registries.items():
        for spec in map(pickle.loads, filter(None, entries)):
            getattr(importlib.import_module(module), name)[spec.id] = spec
    return pickle.loads(build)


def _packed_entry(spec: Any) -> bytes | None:
    """Its class is unpacked only if the env is made, since that may import anything. None if it cannot be packed."""
    with contextlib.suppress(
        Exception
    ):  # Most likely not the run's env. If it is, the worker says that it lacks it.
        target = spec.entry_point
        if isinstance(target, str) and target.startswith("__main__:"):
            target = import_callable(target, "environment.id")
        if callable(target):
            spec = dataclasses.replace(
                spec, entry_point=functools.partial(_make, cloudpickle.dumps(target))
            )
        if hasattr(spec, "vector_entry_point"):
            spec = dataclasses.replace(spec, vector_entry_point=None)
        return cloudpickle.dumps(spec)
    return None


def _make(target: bytes, /, **args: Any) -> Any:
    return pickle.loads(target)(**args)
