"""Builds the env of `type: batched`."""

import functools
from collections.abc import Callable
from typing import Any

from sparring.builtin.environments import BatchedSettings
from sparring.envs.base.builder import call_user_code
from sparring.envs.base.guards import guarded
from sparring.envs.base.introspection import takes_arguments
from sparring.envs.base.lockstep import close_if_possible
from sparring.envs.base.roles import Role, assign_roles, has_self_play
from sparring.envs.batched.env import BatchedEnv
from sparring.envs.batched.game import BatchedGame
from sparring.envs.protocol import Env, EnvContext
from sparring.envs.spaces.batches import row_of
from sparring.envs.spaces.describe import check_overrides, describe
from sparring.envs.spaces.native import has_sequence
from sparring.errors import TrainerConfigError
from sparring.importing import import_callable
from sparring.specs import BehaviorSpec


def make_env(
    settings: BatchedSettings, context: EnvContext, factory: Callable[..., Any] | None = None
) -> Env:
    """Build one game object for all copies.

    A `factory` is called in the place of the one that the id names.
    """
    copies = context.copies or settings.copies
    built = _build(factory or _find_factory(settings.id), settings, copies, context.render_mode)
    try:
        game = BatchedGame(built, settings.id, copies)
        rivals = True if has_self_play(context.config) else None
        roles = assign_roles(game.spaces, settings.agents, rivals)
        return BatchedEnv(game, roles, _describe_behaviors(game, roles, settings))
    except BaseException:
        close_if_possible(built)
        raise


def _find_factory(env_id: str) -> Callable[..., Any]:
    if ":" not in env_id:
        raise TrainerConfigError(
            f"environment.id: a batched game is named as module:Class, not as {env_id!r}."
        )
    return import_callable(env_id, "environment.id")


def _build(
    factory: Callable[..., Any], settings: BatchedSettings, copies: int, render_mode: str | None
) -> Any:
    if "copies" in settings.args:
        raise TrainerConfigError("environment.args.copies: remove it. Set environment.copies.")
    if not takes_arguments(factory, "copies"):
        raise TrainerConfigError(
            f"environment.id: {settings.id!r} must take the argument `copies`, "
            "which is how many games it plays side by side."
        )
    args = dict(settings.args)
    if render_mode:
        args["render_mode"] = render_mode
    failure = f"environment: cannot make {settings.id!r}"
    return call_user_code(failure, functools.partial(factory, copies=copies), args)


def _describe_behaviors(
    game: BatchedGame, roles: list[Role], settings: BatchedSettings
) -> dict[str, BehaviorSpec]:
    specs: dict[str, BehaviorSpec] = {}
    observations = game.try_reset()
    for role, observation in zip(roles, observations, strict=True):
        if role.behavior not in specs:
            example = functools.partial(guarded, row_of, observation, 0)
            specs[role.behavior] = describe(*game.spaces[role.name], settings.observations, example)

    check_overrides(settings.observations, specs.values())
    if any(map(has_sequence, specs.values())):
        raise TrainerConfigError(
            "environment: a Sequence cannot be read as a batch. Use a Box of [entities, features], "
            "and set its `kind` under environment.observations to `entities`."
        )
    return specs
