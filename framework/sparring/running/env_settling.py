"""Keeps the way in which stored weights saw their env, where a later default would change it."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import attrs
import numpy as np

from sparring.builtin.environments import CopiesSettings, WrappedSettings
from sparring.config import Choice, RunConfig
from sparring.specs import BehaviorSpec, State
from sparring.storage import Checkpoint


def stored_scores(saved: Checkpoint) -> Literal["own", "wrapped"] | None:
    """A checkpoint's `environment.scores`. Before that key, scores counted the wrapped rewards."""
    return (saved.environment or {}).get("scores", "wrapped")


def with_stored_scores(config: RunConfig, checkpoints: Iterable[Checkpoint]) -> RunConfig:
    """Let a resumed run score as it began to, since its lessons and its best score depend on it."""
    environment = config.environment
    saved = next(iter(checkpoints), None)
    if saved is None or environment is None:
        return config
    if not isinstance(environment.settings, WrappedSettings) or environment.settings.scores:
        return config
    settings = attrs.evolve(environment.settings, scores=stored_scores(saved))
    return attrs.evolve(config, environment=attrs.evolve(environment, settings=settings))


def with_stored_scales(
    spec: BehaviorSpec, stored: State, environment: Choice | None
) -> BehaviorSpec:
    """Give each observation the scale that stored weights know, unless the config sets one."""
    if environment is None or not isinstance(environment.settings, CopiesSettings):
        return spec
    corrections = environment.settings.observations
    earlier = {part.name: part for part in BehaviorSpec.from_dict(stored).observations}

    observations = []
    for part in spec.observations:
        is_set = part.name in corrections and corrections[part.name].scale is not None
        if part.name in earlier and not is_set:
            as_before = attrs.evolve(part, scale=earlier[part.name].scale)
            if as_before == earlier[part.name]:
                part = as_before
        observations.append(part)
    return attrs.evolve(spec, observations=observations)


def with_corrected_bounds(stored: BehaviorSpec, spec: BehaviorSpec) -> BehaviorSpec:
    """Let a stored spec that took an integer dtype's limits for bounds have the env's range."""
    if not (stored.native and spec.native and _spans_dtype(stored.native["action"])):
        return stored
    return attrs.evolve(stored, native={**stored.native, "action": spec.native["action"]})


def _spans_dtype(node: Mapping[str, Any]) -> bool:
    if "parts" in node:
        return any(map(_spans_dtype, node["parts"]))
    if node["type"] != "box" or np.dtype(node["dtype"]).kind not in "iu":
        return False
    limits = np.iinfo(node["dtype"])
    return float(limits.max) in node["high"] or (limits.min < 0 and limits.min in node["low"])
