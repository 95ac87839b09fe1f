"""Looks inside a Gymnasium or PettingZoo env for its wrappers and its action masks."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any


def layers(env: Any) -> Iterator[Any]:
    """Yield the wrappers from the outside in, and then the env itself."""
    while env is not None:
        yield env
        own_attributes = getattr(env, "__dict__", {})
        env = own_attributes.get("env", own_attributes.get("aec_env"))


def find_method(env: Any, name: str) -> Callable[..., Any] | None:
    """Return the outermost method of that name."""
    for layer in layers(env):
        if callable(getattr(layer, name, None)):
            return getattr(layer, name)
    return None


def takes_arguments(function: Any, *names: str) -> bool:
    """Say whether a class or a function can be called with these keywords, among others."""
    try:
        inspect.signature(function).bind_partial(**dict.fromkeys(names))
    except TypeError:
        return False
    except ValueError:  # Compiled code need not have a signature.
        return True
    return True


def is_batched_game(game: Any) -> bool:
    """Say whether a class or an object is for `type: batched`, which shows in its `reset`."""
    try:
        parameters = inspect.signature(game.reset).parameters
    except (AttributeError, TypeError, ValueError):
        return False
    # The envs of the other types take `options`, and some of them a `mask` as well.
    return "mask" in parameters and "options" not in parameters


def is_batched_class(factory: Any) -> bool:
    """Say whether this is a batched game's class, which can be told without calling it."""
    return is_batched_game(factory) and takes_arguments(factory, "copies")


def metadata_of(env: Any) -> Mapping[str, Any]:
    """Return what the env says about itself, such as its `render_modes`."""
    return getattr(env, "metadata", None) or {}


def find_mask_method(env: Any) -> Callable[[], Any] | None:
    """Return the outermost `action_masks` method, which envs written for sb3-contrib have."""
    return find_method(env, "action_masks")


def find_mask(observation: Any, info: Any) -> Any:
    """Return the mask in the observation, or else the one in `info`, or else None."""
    if isinstance(observation, dict) and "action_mask" in observation:
        return observation["action_mask"]
    return info.get("action_mask") if info else None
