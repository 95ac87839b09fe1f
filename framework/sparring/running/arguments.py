"""From the arguments of `sparring.train` to a config."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs
import yaml

from sparring.config import RunConfig, load_config
from sparring.config.loading import Source, peek, resumed_run
from sparring.config.parsing.overrides import Override
from sparring.config.settings.run import CheckpointSettings
from sparring.errors import InputError, TrainerConfigError
from sparring.registry import Registry, admit_class, given_environments
from sparring.running.given_env import EVALUATION_ID, EXPECTED, TRAINING_ID, GivenEnv
from sparring.running.named_env import names_batched_game
from sparring.running.starter.compose import write_starter
from sparring.storage.layout import CONFIGURATION
from sparring.training.restore import require_plugins_of_run

logger = logging.getLogger("sparring")

ONLY_BEHAVIOR = "agent"
NUMBERED_RUN = re.compile(r"run-([0-9]+)")


@attrs.frozen(kw_only=True)
class Arguments:
    """What `train` was given to describe a run. Its docstring says what each is.

    Attributes:
        overrides: The user's `overrides`, and then the arguments that each stand for one key.
    """

    config: Source
    env: Any
    trainer: str | type | None
    max_steps: int | None
    evaluation: Mapping[str, Any] | None
    overrides: list[Override]


def config_for(arguments: Arguments, registry: Registry) -> RunConfig:
    """Load the config, or write one. An env that is not given by name is put in the registry."""
    _check_types(arguments)
    source = arguments.config
    overrides = list(arguments.overrides)
    if source is None:
        folder, resumes = _place_of_run(overrides, registry)
        overrides.append({"checkpoint_settings.run_id": folder})
        source = resumes if resumes and resumes.is_file() else None
    if source is None and arguments.env is None:
        raise InputError(
            f"train needs a config, or a run to resume, or an env. An env is {EXPECTED}."
        )

    if arguments.env is not None:
        written = peek(source, overrides, "environment", dict[str, Any], registry)
        section = env_section(arguments.env, written, TRAINING_ID, "env", registry)
        overrides.append(("env", {"environment": section}))
    if source is None:
        source = _starter(arguments, overrides, registry)
    overrides += _behavior_overrides(arguments, source, overrides, registry)

    try:
        return load_config(source, registry, overrides)
    except TrainerConfigError:
        # If the cause is a missing plugin, the stored run knows which one to install.
        if run := resumed_run(source, registry, overrides):
            require_plugins_of_run(run, registry)
        raise


def env_section(
    env: Any, written: Mapping[str, Any], given_id: str, argument: str, registry: Registry
) -> dict[str, Any]:
    """The keys that make an `environment` section, of which `written` exist, stand for `env`.

    An env that has no name is put in the registry, under `given_id`. Errors call it `argument`.
    """
    if isinstance(env, str):
        env_type, _, env_id = env.partition(":")
        if env_id and env_type.lower() in registry.names("environment"):
            return {"type": env_type, "id": env_id}
        if "type" not in written and names_batched_game(env):
            return {"type": "batched", "id": env}
        return {"type": written.get("type", "gymnasium"), "id": env}
    if type(env).__module__ == "pyspiel" and hasattr(env, "new_initial_state"):
        return {"type": "openspiel", "id": str(env)}

    given = GivenEnv(env, written.get("args") or {}, argument)
    given_environments(registry)[given_id] = given
    section = {**given.keys, "id": given_id}
    if "copies" in section and written.get("copies", section["copies"]) != section["copies"]:
        message = "environment.copies: has no effect, as %s is a vector env of %d copies."
        logger.warning(message, argument, section["copies"])
    if given.is_object and "copies" not in section:
        workers = written.get("workers", 0)
        section |= {"workers": workers, "copies": written.get("copies", workers or 1)}
    return section


def _check_types(arguments: Arguments) -> None:
    config = arguments.config
    if not isinstance(config, str | Path | Mapping | None):
        raise InputError(
            "config must be the path of a YAML file or a mapping, not an object of the type "
            f"{type(config).__name__}. An env is passed as env=..."
        )
    if not isinstance(arguments.trainer, str | type | None):
        raise InputError(
            "trainer must be the name of a trainer type or a class that extends sparring.Trainer, "
            f"not an object of the type {type(arguments.trainer).__name__}."
        )
    if not isinstance(arguments.evaluation, Mapping | None):
        raise InputError(
            "evaluation must be a mapping of that section's keys, such as "
            "{'interval': 10_000, 'environment': make_env}."
        )


def _place_of_run(overrides: list[Override], registry: Registry) -> tuple[str, Path | None]:
    """The id of a run without a config, and its stored config if it is to be resumed.

    Without a `run_id`, runs are numbered, so that a script or a cell can be run again.
    """
    settings = peek(None, overrides, "checkpoint_settings", CheckpointSettings, registry)
    written = peek(None, overrides, "checkpoint_settings", dict[str, Any], registry)
    run_id = settings.run_id
    if "run_id" not in written:
        matches = [NUMBERED_RUN.fullmatch(each.name) for each in settings.results_dir.glob("run-*")]
        newest = max((int(match[1]) for match in matches if match), default=0)
        takes_newest = newest and (settings.resume or settings.force)
        run_id = f"run-{newest if takes_newest else newest + 1}"
    return run_id, settings.results_dir / run_id / CONFIGURATION if settings.resume else None


def _starter(arguments: Arguments, overrides: list[Override], registry: Registry) -> Source:
    section = peek(None, overrides, "environment", dict[str, Any], registry)
    trainer = arguments.trainer
    if isinstance(trainer, type):
        trainer = admit_class(registry, trainer)
    max_steps = None
    if arguments.max_steps is not None:
        given = ("max_steps", {"max_steps": arguments.max_steps})
        max_steps = peek(None, [given], "max_steps", int, registry)

    name = f"{section['type']}:{section['id']}"
    text = write_starter(name, trainer, [{"environment": section}], registry, max_steps)
    starter = yaml.safe_load(text)
    behaviors = starter["behaviors"]
    if len(behaviors) == 1:
        starter["behaviors"] = dict.fromkeys([ONLY_BEHAVIOR], *behaviors.values())
    if arguments.evaluation is not None:
        for behavior in starter["behaviors"].values():
            behavior["evaluation"] = {"interval": behavior["summary_freq"]}
    return starter


def _behavior_overrides(
    arguments: Arguments, source: Source, overrides: list[Override], registry: Registry
) -> list[Override]:
    """The arguments that hold for every behavior, each under its name so that errors blame it."""
    keys: dict[str, dict[str, Any]] = {}
    if arguments.trainer is not None:
        keys["trainer"] = {"trainer_type": arguments.trainer}
    if arguments.max_steps is not None:
        keys["max_steps"] = {"max_steps": arguments.max_steps}
    if arguments.evaluation is not None:
        keys["evaluation"] = {"evaluation": _evaluation_section(arguments.evaluation, registry)}
    if not keys:
        return []

    names = peek(source, overrides, "behaviors", None, registry)
    has_defaults = not names or peek(source, overrides, "default_settings", None, registry)
    changes: list[Override] = []
    for argument, entry in keys.items():
        if names:
            changes.append((argument, {"behaviors": dict.fromkeys(names, entry)}))
        if has_defaults:
            changes.append((argument, {"default_settings": entry}))
    return changes


def _evaluation_section(evaluation: Mapping[str, Any], registry: Registry) -> dict[str, Any]:
    section = dict(evaluation)
    env = section.get("environment")
    if env is not None and not isinstance(env, Mapping):
        argument = "evaluation['environment']"
        section["environment"] = env_section(env, {}, EVALUATION_ID, argument, registry)
    return section
