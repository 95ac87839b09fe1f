"""Finds the Gymnasium env that `environment.id` names."""

import functools
from collections.abc import Callable
from typing import Any

import gymnasium

from sparring.errors import TrainerConfigError
from sparring.importing import import_callable, import_module, require

# Ids that begin like this exist only once their package has been imported.
_PACKAGES = {"MiniGrid-": "minigrid", "BabyAI-": "minigrid", "ALE/": "ale_py"}


def find_factory(env_id: str) -> Callable[..., Any]:
    """Return the function that makes one env."""
    found = _resolve(env_id)
    if callable(found):
        return found
    return functools.partial(gymnasium.make, found, disable_env_checker=True)


def find_vector_factory(env_id: str) -> Callable[..., Any]:
    """Return the function that takes `num_envs` and makes a `VectorEnv`."""
    found = _resolve(env_id)
    if callable(found):
        return found
    return functools.partial(_make_vec, found)


def _resolve(env_id: str) -> Callable[..., Any] | str:
    """Import what the id needs. Return the user's factory, or a name for Gymnasium's registry."""
    for prefix, package in _PACKAGES.items():
        if env_id.startswith((prefix, f"{package}:")):
            require(package, f"environment.id: {env_id!r}", package)
    if ":" not in env_id:
        return env_id

    # Either `module:factory`, or Gymnasium's own `module:Name-v0`, whose module registers it.
    module, _, name = env_id.partition(":")
    import_module(module, "environment.id")
    if name in gymnasium.registry or "-" in name:
        return name
    return import_callable(env_id, "environment.id")


def _make_vec(name: str, /, **args: Any) -> Any:
    if name in gymnasium.registry and gymnasium.registry[name].vector_entry_point is None:
        raise TrainerConfigError(
            f"environment.vectorized: {name!r} has no vector form of its own. Remove the key; "
            "to use more cores, set environment.workers."
        )
    return gymnasium.make_vec(name, vectorization_mode="vector_entry_point", **args)
