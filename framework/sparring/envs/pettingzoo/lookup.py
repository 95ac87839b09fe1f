"""Finds the PettingZoo game that `environment.id` names."""

import difflib
import functools
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from sparring.errors import TrainerConfigError
from sparring.importing import import_callable, import_module, require

# By API, the function that makes the game in a module of PettingZoo's older style.
_MODULE_FACTORIES = {"parallel": "parallel_env", "aec": "env"}


def find_factory(game_id: str, api: str | None) -> Callable[..., Any]:
    """Return the function that makes one game.

    Args:
        game_id: `package.module:factory`, a registered id or its short form, or a game's module.
        api: `aec` or `parallel`. None prefers `parallel`.

    Raises:
        TrainerConfigError: There is no such game, or its package is not installed.
    """
    if ":" in game_id:
        return import_callable(game_id, "environment.id")

    registries = _registries(game_id, api)
    factory = find_registered_factory(game_id, api) or _find_in_module(game_id, list(registries))
    if factory is None:
        raise _unknown_game_error(game_id, registries)
    return factory


def find_registered_factory(game_id: str, api: str | None) -> Callable[..., Any] | None:
    """Return the function that makes a registered game, or None. The id is never imported."""
    for registry_api, registry in _registries(game_id, api).items():
        registered_id = _find_registered(game_id, registry)
        if registered_id is not None:
            import pettingzoo

            return functools.partial(pettingzoo.make, registry_api, registered_id)
    return None


def _registries(game_id: str, api: str | None) -> Mapping[str, Collection[str]]:
    """The registered ids, by the APIs to try."""
    pettingzoo = require("pettingzoo", "The environment type pettingzoo", "sparring[games]")
    if _short_name(game_id).startswith("simple"):
        # Importing it registers its games.
        require("mpe2", f"environment.id: {game_id!r}", "sparring[games]")

    registries = {"parallel": pettingzoo.parallel_registry, "aec": pettingzoo.aec_registry}
    return {api: registries[api]} if api else registries


def _short_name(game_id: str) -> str:
    """`classic/tictactoe-v3` and `pettingzoo.classic.tictactoe_v3` are both `tictactoe_v3`."""
    name = game_id
    if "/" in game_id or game_id.startswith(("pettingzoo.", "mpe2.", "classic.")):
        name = re.split(r"[/.]", game_id)[-1]
    return name.replace("-v", "_v")


def _find_registered(game_id: str, registry: Collection[str]) -> str | None:
    if game_id in registry:
        return game_id
    for known in registry:
        if _short_name(known) == _short_name(game_id):
            return known
    return None


def _find_in_module(name: str, apis: Sequence[str]) -> Callable[..., Any] | None:
    try:
        module = import_module(name, "environment.id")
    except TrainerConfigError:
        return None
    for api in apis:
        factory = getattr(module, _MODULE_FACTORIES[api], None)
        if factory:
            return factory
    return None


def _unknown_game_error(
    game_id: str, registries: Mapping[str, Collection[str]]
) -> TrainerConfigError:
    by_short_name = {}
    for registry in registries.values():
        for known in registry:
            by_short_name[_short_name(known)] = known

    close = difflib.get_close_matches(_short_name(game_id), by_short_name, n=1)
    if close:
        hint = f"Did you mean {by_short_name[close[0]]!r}?"
    else:
        hint = 'Give a registered id, or "package.module:factory".'
    apis = " or ".join(registries)
    return TrainerConfigError(f"environment.id: PettingZoo has no {apis} game {game_id!r}. {hint}")
