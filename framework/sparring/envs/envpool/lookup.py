"""Finds the EnvPool task that `environment.id` names, and checks `environment.args` against it."""

import difflib
from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import Any

from sparring.envs.base.builder import call_user_code
from sparring.errors import TrainerConfigError
from sparring.importing import require

_SEEDED = "The copies are seeded from the run's seed. Use --seed."
_RENDERED = "`sparring play --gif FILE` turns rendering on."
# EnvPool's own args that a config may not set, and what to do instead.
_REFUSED_ARGS = {
    "num_envs": "Set environment.copies.",
    "batch_size": "All copies are stepped together, so the asynchronous mode cannot be used.",
    "seed": _SEEDED,
    "env_seed": _SEEDED,
    "max_num_players": "Only tasks for one player are supported.",
    "gym_reset_return_info": "The info is always read.",
    "render_mode": _RENDERED,
    "render_env_id": _RENDERED,
    "zero_discount_on_life_loss": "It has no effect on Gymnasium's API. Set episodic_life.",
}
# These go to `envpool.make`, and are not in a task's config.
_MAKE_ARGS = ("from_pixels", "render_width", "render_height", "render_camera_id")
# EnvPool does not check that these are at least 1.
_COUNTS = ("num_threads", "max_episode_steps", "frame_skip", "stack_num", "img_height", "img_width")


def import_envpool() -> ModuleType:
    """Return the package, or raise TrainerConfigError."""
    return require("envpool", "The environment type envpool", "sparring[envpool]")


def find_spec(env_id: str, args: Mapping[str, Any]) -> Any:
    """Return EnvPool's description of a task with these args, or raise TrainerConfigError."""
    defaults = _default_spec(env_id).config._asdict()
    if defaults["max_num_players"] > 1:
        raise TrainerConfigError(
            f"environment.id: {env_id!r} is for {defaults['max_num_players']} players, and only "
            "EnvPool's tasks for one are supported. The type openspiel has most of its board and "
            "card games, and the type batched takes a game of your own."
        )
    for key, value in args.items():
        _check_arg(env_id, key, value, defaults)
    failure = f"environment: cannot make {env_id!r}"
    return call_user_code(failure, import_envpool().make_spec, args, env_id)


def is_atari(env_id: str) -> bool:
    """Say whether the task is an Atari game, or raise TrainerConfigError if there is none."""
    return "info:ram" in _default_spec(env_id).state_array_spec


def _default_spec(env_id: str) -> Any:
    envpool = import_envpool()
    known = envpool.list_all_envs()
    if env_id not in known:
        raise TrainerConfigError(
            f"environment.id: EnvPool has no task {env_id!r}.{_suggestion(env_id, known)} "
            "envpool.list_all_envs() lists them."
        )
    return call_user_code(f"environment: cannot make {env_id!r}", envpool.make_spec, {}, env_id)


def _check_arg(env_id: str, key: str, value: Any, defaults: Mapping[str, Any]) -> None:
    where = f"environment.args.{key}"
    if key in _REFUSED_ARGS:
        raise TrainerConfigError(f"{where}: remove it. {_REFUSED_ARGS[key]}")
    if key in _MAKE_ARGS:
        return
    if key not in defaults:
        known = sorted(defaults.keys() - _REFUSED_ARGS.keys())
        raise TrainerConfigError(
            f"{where}: {env_id!r} has no such option.{_suggestion(key, known)} "
            f"It has: {', '.join(known)}."
        )
    if key in _COUNTS and isinstance(value, int) and value < 1:
        raise TrainerConfigError(f"{where}: must be at least 1, not {value}.")

    try:
        import_envpool().make_spec(env_id, **{key: value})
    except TypeError:  # Its own message is a page of C++ types.
        raise TrainerConfigError(
            f"{where}: expected a value like its default, {defaults[key]!r}, not {value!r}."
        ) from None
    except Exception:
        return  # The value may suit the other args, with which it is tried next.


def _suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""
