"""Sends a worker the function that builds its shard.

A worker never runs the main script. So it is also sent what that script defined, and the ids that
are registered with Gymnasium and PettingZoo, any of which the function may make.
"""

import dataclasses
import functools
import importlib
import io
import pickle
import sys
import types
import warnings
from collections.abc import Callable
from typing import Any

import cloudpickle

from sparring.errors import TrainerConfigError
from sparring.importing import import_callable

# Each registry of env ids, as a module and its attribute.
_REGISTRIES = (
    ("gymnasium", "registry"),
    ("pettingzoo", "aec_registry"),
    ("pettingzoo", "parallel_registry"),
)


def pack(build_shard: Callable[..., Any]) -> bytes:
    """In the trainer, pickle `build_shard` with the registries of the libraries that are loaded."""
    registries = {}
    for module_name, attribute in _REGISTRIES:
        module = sys.modules.get(module_name)
        if hasattr(module, attribute):
            specs = getattr(module, attribute).values()
            registries[module_name, attribute] = [_pack_entry(spec) for spec in specs]

    try:
        return pickle.dumps((registries, dumps(build_shard)))
    except Exception as error:
        raise TrainerConfigError(
            "environment.workers: the environment cannot be sent to a worker "
            f"({type(error).__name__}: {error}). "
            "Define it in a module that can be imported, or set workers to 0."
        ) from error


def unpack(payload: bytes) -> Callable[..., Any]:
    """In a worker, fill the registries from what `pack` returned, and return `build_shard`."""
    registries, packed_build_shard = pickle.loads(payload)
    # A package registers its ids again when it is imported.
    warnings.filterwarnings("ignore", ".*Overriding environment")
    for (module_name, attribute), entries in registries.items():
        for entry in filter(None, entries):
            spec = pickle.loads(entry)
            registry = getattr(importlib.import_module(module_name), attribute)
            registry[spec.id] = spec
    return pickle.loads(packed_build_shard)


class _Pickler(cloudpickle.Pickler):
    """Also sends the code of a module that was loaded from its file, and has no name to import."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.by_value: list[types.ModuleType] = []
        self._seen = {"__main__", *cloudpickle.list_registry_pickle_by_value()}

    def reducer_override(self, part: Any) -> Any:
        if isinstance(part, type | types.FunctionType) and part.__module__ not in self._seen:
            self._seen.add(part.__module__)
            module = sys.modules.get(part.__module__)
            is_source = str(getattr(module, "__file__", "")).endswith(".py")
            if module and is_source and not _can_import(part.__module__):
                cloudpickle.register_pickle_by_value(module)
                self.by_value.append(module)
        return super().reducer_override(part)


def dumps(value: Any) -> bytes:
    """Pickle a value, with the code of whatever a worker could not import."""
    file = io.BytesIO()
    pickler = _Pickler(file)
    try:
        pickler.dump(value)
    finally:
        for module in pickler.by_value:
            cloudpickle.unregister_pickle_by_value(module)
    return file.getvalue()


def _can_import(name: str) -> bool:
    """Whether a process with this one's search path would find a module."""
    parts = name.split(".")
    path = None
    for count in range(1, len(parts) + 1):
        specs = (finder.find_spec(".".join(parts[:count]), path) for finder in sys.meta_path)
        spec = next(filter(None, specs), None)
        if spec is None:
            return False
        path = spec.submodule_search_locations or []
    return True


def _pack_entry(spec: Any) -> bytes | None:
    """Pickle one entry of a registry, or return None if that cannot be done."""
    try:
        factory = spec.entry_point
        if isinstance(factory, str) and factory.startswith("__main__:"):
            factory = import_callable(factory, "environment.id")
        if callable(factory):
            # Unpickling a class may import anything, so that waits until its env is made.
            lazy_factory = functools.partial(_unpickle_and_call, cloudpickle.dumps(factory))
            spec = dataclasses.replace(spec, entry_point=lazy_factory)
        if hasattr(spec, "vector_entry_point"):
            spec = dataclasses.replace(spec, vector_entry_point=None)
        return cloudpickle.dumps(spec)
    except Exception:
        # This is most likely not the run's env. If it is, the worker says that it lacks it.
        return None


def _unpickle_and_call(pickled_factory: bytes, /, **args: Any) -> Any:
    factory = pickle.loads(pickled_factory)
    return factory(**args)
