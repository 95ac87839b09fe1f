"""An env that a program gives in place of a stored run's own."""

from typing import Any

from sparring.config import Choice, RunConfig, from_plain, to_plain
from sparring.registry import Registry
from sparring.running.arguments import env_section
from sparring.running.given_env import TRAINING_ID, given_id


def other_env(env: Any, trained_in: Choice | None, registry: Registry) -> Choice | None:
    """The run's `environment` section with `env` in it, less the keys that were for its own env."""
    kept = to_plain(trained_in) if trained_in else {}
    kept = kept if isinstance(kept, dict) else {}
    was_given = given_id(trained_in) is not None
    # A function makes the whole env, unless the run's wrappers went around a function's env too.
    dropped = ["copies", "workers", "vectorized"]
    if not was_given or not callable(env):
        dropped.append("args")
    if not was_given and not isinstance(env, str):
        dropped += ["wrappers", "api"]
    kept = {key: value for key, value in kept.items() if key not in dropped}

    section = env_section(env, kept, TRAINING_ID, "env", registry)
    if section["type"].lower() == kept.get("type"):
        section = kept | section
    return from_plain({"environment": section}, RunConfig, registry, "env").environment
