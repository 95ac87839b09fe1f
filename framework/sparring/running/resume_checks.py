"""What may not differ between a checkpoint and the run that resumes it."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import attrs

from sparring.builtin.environments import WrappedSettings
from sparring.config import Choice, RunConfig, TrainerSettings, from_plain, to_plain
from sparring.errors import CheckpointError
from sparring.registry import Registry
from sparring.running.env_settling import stored_scores, with_corrected_bounds
from sparring.running.given_env import TRAINING_ID, given_id, not_given_error
from sparring.specs import BehaviorSpec, State
from sparring.storage import Checkpoint

# Keys of `network_settings` that say how the network is used or was started, not what it is.
FREE_KEYS = {"deterministic", "initialization", "sequence_length"}
MOST_DIFFERENCES = 5  # In one message.


def refuse_changed_env(saved: Checkpoint, environment: Choice | None, registry: Registry) -> None:
    """Compare the `environment` sections, apart from the keys that are marked as free."""
    was_given = isinstance(saved.environment, dict) and saved.environment.get("id") == TRAINING_ID
    if was_given and given_id(environment) is None:
        raise not_given_error(TRAINING_ID)

    # Read it again, so that keys which a later version added have their defaults on both sides.
    section = {"environment": saved.environment}
    if saved.environment is None and environment and environment.type == "unity":
        section = {"environment": "unity"}  # That is what a run without the section trained in.
    reread = from_plain(section, RunConfig, registry, f"the checkpoint of {saved.name}")
    old = to_plain(reread.environment)
    new = to_plain(environment)
    if environment and isinstance(old, dict):
        if isinstance(environment.settings, WrappedSettings):
            old["scores"] = stored_scores(saved) or "own"
            new["scores"] = new["scores"] or "own"
        for field in attrs.fields(type(environment.settings)):
            if "free" in field.metadata:
                old[field.alias] = new[field.alias]
    _refuse(saved, _differences("environment", old, new))


def refuse_changed_trainer(
    saved: Checkpoint, old: TrainerSettings, new: TrainerSettings, spec: BehaviorSpec | None
) -> None:
    """Compare what shapes a trainer's state.

    `old` holds the checkpoint's settings as this version reads them, with defaults for newer keys.
    """
    key = f"behaviors.{saved.behavior}"
    _refuse(saved, _differences(key, _structural_keys(old), _structural_keys(new)))

    if old.self_play and new.self_play and new.self_play.exploiters < old.self_play.exploiters:
        count = old.self_play.exploiters
        _refuse(saved, [f"self_play.exploiters was {count}, and their snapshots are in the league"])

    if spec is not None and saved.spec is not None:
        old_spec = _as_stored(with_corrected_bounds(BehaviorSpec.from_dict(saved.spec), spec))
        _refuse(saved, _differences("the environment's spec", old_spec, _as_stored(spec)))


def refuse_changed_data(saved: Checkpoint | None, digest: str) -> None:
    """Compare a dataset trainer's `data_digest` with the one that was saved."""
    if saved is not None and saved.data_digest != digest:
        _refuse(saved, ["its data set, or the part of it that is held out, has changed"])


def _as_stored(spec: BehaviorSpec) -> State:
    """A trip through JSON makes tuples and lists compare as equal. Older specs lack `players`."""
    return json.loads(json.dumps(attrs.evolve(spec, players=None).to_dict()))


def _structural_keys(settings: TrainerSettings) -> State:
    plain = to_plain(settings)
    fields = attrs.fields(type(settings.hyperparameters))
    fixed = ["shared_critic", *(field.alias for field in fields if field.metadata.get("fixed"))]
    hyperparameters = {key: plain["hyperparameters"].get(key) for key in fixed}
    replay = getattr(settings.hyperparameters, "replay", None)
    hyperparameters["replay"] = replay.type if isinstance(replay, Choice) else "uniform"
    signals = plain["reward_signals"]
    return {
        "trainer_type": plain["trainer_type"],
        "network_settings": plain["network_settings"],
        "reward_signals": {name: signal["network_settings"] for name, signal in signals.items()},
        "hyperparameters": hyperparameters,
        "self_play": "set" if settings.self_play else "not set",
    }


def _differences(path: str, old: Any, new: Any) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            is_free = key in FREE_KEYS and path.startswith("behaviors.")
            if not is_free:
                yield from _differences(f"{path}.{key}", old.get(key), new.get(key))
    elif _are_matching_lists_of_sections(old, new):
        for index, old_item in enumerate(old):
            yield from _differences(f"{path}[{index}]", old_item, new[index])
    elif old != new:
        yield f"{path} was {_brief(old)} and is now {_brief(new)}"


def _are_matching_lists_of_sections(old: Any, new: Any) -> bool:
    if not (isinstance(old, list) and isinstance(new, list)):
        return False
    return len(old) == len(new) and any(isinstance(item, dict) for item in old)


def _brief(value: Any) -> str:
    if value is None:
        return "not set"
    return "set" if isinstance(value, dict) else repr(value)[:80]


def _refuse(saved: Checkpoint, differences: Iterable[str]) -> None:
    found = list(differences)
    if found:
        causes = "; ".join(found[:MOST_DIFFERENCES])
        raise CheckpointError(
            f"{saved.name} cannot be resumed from step {saved.steps:,}: {causes}. "
            "Undo the change, or start a new run from these weights with --initialize-from."
        )
