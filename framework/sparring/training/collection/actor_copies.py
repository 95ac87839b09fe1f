"""Copies of a plan's actors, which can play while the originals learn."""

import copy
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
from torch import nn

from sparring.errors import TrainerConfigError
from sparring.nn.critic import ValuingActor
from sparring.training.collection.plan import Plan

NUMBERS_AND_TEXT = (int, float, str, np.generic, type(None))


def copied_actors(plan: Plan) -> dict[str, Any]:
    """Copy every actor, or raise TrainerConfigError if a copy would not play as it does."""
    if plan.matchups or any(hasattr(actor, "choose") for actor in plan.actors.values()):
        raise TrainerConfigError(
            "collector: overlapped cannot serve self-play or a search, whose players must be "
            "those of the present round. Remove it."
        )
    copies = {}
    for name, actor in plan.actors.items():
        # Values from a round ago would be mixed with fresh ones.
        player = actor.policy if isinstance(actor, ValuingActor) else actor
        if not isinstance(player, nn.Module):
            _require_plain_attributes(player)
        copies[name] = copy.deepcopy(player)
    return copies


def counts_of(actors: Mapping[str, Any]) -> dict[str, Any]:
    """The numbers and texts that the actors hold, by `Class.attribute`."""
    counts = {}
    for name, actor in actors.items():
        for key, value in getattr(actor, "__dict__", {}).items():
            if isinstance(value, NUMBERS_AND_TEXT):
                counts[f"{type(actor).__name__}.{key} of {name}"] = value
    return counts


def require_same_counts(before: Mapping[str, Any], actors: Mapping[str, Any]) -> None:
    """What a copy notes while it plays would be lost with it."""
    for key, value in counts_of(actors).items():
        if before.get(key) is not value:
            raise _own_state_error(key)


def _require_plain_attributes(actor: object) -> None:
    """A function would still lead to the live networks, and a generator would repeat its draws."""
    for key, value in getattr(actor, "__dict__", {}).items():
        is_plain = isinstance(value, (*NUMBERS_AND_TEXT, nn.Module, np.ndarray, tuple))
        if not is_plain and not attrs.has(type(value)):
            raise _own_state_error(f"{type(actor).__name__}.{key}")


def _own_state_error(attribute: str) -> TrainerConfigError:
    return TrainerConfigError(
        "collector: overlapped plays each round with a new copy of each actor, which can hold only "
        f"networks and fixed numbers, and {attribute} is neither. Remove the collector."
    )
