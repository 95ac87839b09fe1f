"""Finds the wrappers around an env, and knows which of them can make a score untrue."""

from collections.abc import Collection
from typing import Any

from sparring.envs.base.introspection import layers
from sparring.envs.notices import logger

# The packages whose games keep `rewards` and `last()` in agreement.
_FARAMA_GAMES = ("pettingzoo.", "mpe2.")


def wrapper_chain(env: Any, listed: Collection[Any]) -> list[Any]:
    """Return the wrappers from the outside in, and then the env itself.

    An env may hold another as its simulator, and is no wrapper for that. A wrapper says that it is
    one by its `unwrapped`, or is of a class that the config has `listed`.
    """
    chain = []
    for layer in layers(env):
        chain.append(layer)
        if getattr(layer, "unwrapped", layer) is layer and type(layer) not in listed:
            break
    return chain


def may_change_rewards(wrapper: Any) -> bool:
    """Say whether a wrapper might. Only Farama's own, and their heirs, are known not to."""
    kind = type(wrapper)
    if kind.__name__ == "aec_to_parallel_wrapper":  # It drops what is paid through `last()` alone.
        return not type(wrapper.unwrapped).__module__.startswith(_FARAMA_GAMES)
    if kind.__module__.startswith("pettingzoo."):
        return "Reward" in kind.__name__
    step = getattr(kind, "step", None)
    is_gymnasiums = getattr(step, "__module__", "").startswith("gymnasium.")
    return not is_gymnasiums or "Reward" in getattr(step, "__qualname__", "")


def warn_of_lost_statistics(env: Any) -> None:
    """Warn of a wrapper that shows a trained agent other observations than it learned from."""
    for layer in layers(env):
        if type(layer).__name__ == "NormalizeObservation":
            logger.warning(
                "The statistics of the wrapper NormalizeObservation are not stored with the agent. "
                "They start afresh when it is scored or resumed, so it then sees other values. "
                "Use network_settings.normalize in its place."
            )
