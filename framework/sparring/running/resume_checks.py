"""What may not differ between a checkpoint and the run that resumes it."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import attrs

from sparring.config import Choice, RunConfig, TrainerSettings, from_plain, to_plain
from sparring.errors import CheckpointError
from sparring.registry import Registry
from sparring.specs import BehaviorSpec, State
from sparring.storage import Checkpoint

# Keys of `network_settings` that say how the network is used or was started, not what it is.
FREE_KEYS = {"deterministic", "initialization", "sequence_length"}


def refuse_changed_env(saved: Checkpoint, environment: Choice | None, registry: Registry) -> None:
    # Read again, so that keys which a later version added have their defaults on both sides.
    was = from_plain(
        {"environment": saved.environment}, RunConfig, registry, f"the checkpoint of {saved.name}"
    )
    old = to_plain(was.environment)
    new = to_plain(environment)
    if environment and isinstance(old, dict):
        old |= {
            key.alias: new[key.alias]
            for key in attrs.fields(type(environment.settings))
            if "free" in key.metadata
        }
    _refuse(saved, _differences("environment", old, new))


def refuse_changed_trainer(
    saved: Checkpoint, was: TrainerSettings, settings: TrainerSettings, spec: BehaviorSpec | None
) -> None:
    """`was` holds the checkpoint's settings as this version reads them, with defaults for any newer keys."""
    _refuse(
        saved, _differences(f"behaviors.{saved.behavior}", _structure(was), _structure(settings))
    )
    if (
        was.self_play
        and settings.self_play
        and settings.self_play.exploiters < was.self_play.exploiters
    ):
        _refuse(
            saved,
            [
                f"self_play.exploiters was {was.self_play.exploiters}, and their snapshots are in the league"
            ],
        )
    if spec is not None and saved.spec is not None:
        old, new = (
            json.loads(json.dumps(each.to_dict()))
            for each in (BehaviorSpec.from_dict(saved.spec), spec)
        )
        _refuse(saved, _differences("the environment's spec", old, new))


def refuse_changed_data(saved: Checkpoint | None, digest: str) -> None:
    if saved is not None and saved.data_digest != digest:
        _refuse(saved, ["its data set, or the part of it that is held out, has changed"])


def _structure(settings: TrainerSettings) -> State:
    plain = to_plain(settings)
    fields = attrs.fields(type(settings.hyperparameters))
    fixed = ["shared_critic", *(field.alias for field in fields if field.metadata.get("fixed"))]
    return {
        "trainer_type": plain["trainer_type"],
        "network_settings": plain["network_settings"],
        "reward_signals": {
            name: signal["network_settings"] for name, signal in plain["reward_signals"].items()
        },
        "hyperparameters": {key: plain["hyperparameters"].get(key) for key in fixed},
        "self_play": "set" if settings.self_play else "not set",
    }


def _differences(path: str, old: Any, new: Any) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            if not (key in FREE_KEYS and path.startswith("behaviors.")):
                yield from _differences(f"{path}.{key}", old.get(key), new.get(key))
    elif (
        isinstance(old, list)
        and isinstance(new, list)
        and len(old) == len(new)
        and any(isinstance(x, dict) for x in old)
    ):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _differences(f"{path}[{index}]", *pair)
    elif old != new:
        yield f"{path} was {_brief(old)} and is now {_brief(new)}"


def _brief(value: Any) -> str:
    return "set" if isinstance(value, dict) else "not set" if value is None else repr(value)[:80]


def _refuse(saved: Checkpoint, differences: Iterable[str]) -> None:
    if found := list(differences):
        raise CheckpointError(
            f"{saved.name} cannot be resumed from step {saved.steps:,}: {'; '.join(found[:5])}. Undo the change, "
            "or start a new run from these weights with --initialize-from."
        )
