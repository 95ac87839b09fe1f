"""Putting a starter together: look at the env, choose the settings, and write them down."""

import contextlib
import sys
from collections.abc import Mapping
from typing import Any

from sparring.builtin.environments import CopiesSettings
from sparring.config import Choice, RunConfig, check_behavior_name, load_config, to_plain
from sparring.config.parsing.overrides import Overrides
from sparring.config.parsing.sections import ConfigStructurer
from sparring.discovery import discover
from sparring.errors import TrainerConfigError
from sparring.games import check_game
from sparring.games.rules import find_game_class
from sparring.registry import Registry, given_environments
from sparring.running.named_env import names_batched_game
from sparring.running.starter import atari, hidden
from sparring.running.starter.budget import worker_count
from sparring.running.starter.notes import (
    Noted,
    Section,
    comment_lines,
    plain_values,
    section_lines,
)
from sparring.running.starter.precision import precision_for
from sparring.running.starter.recipes import behavior_section, copies_for
from sparring.running.starter.search import ONE_THREAD, can_search, search_recipe
from sparring.running.starter.secrets import find_secret
from sparring.running.starter.sides import corrected_sides
from sparring.running.starter.survey import Survey, survey_env
from sparring.running.starter.task import Task

HEADER = (
    "Train with `sparring train FILE`. `sparring validate FILE --json` shows every key.",
    "These settings follow from seeded random play. Only `workers`, `max_steps`, `precision` and "
    "the sizes of a search depend on the speed of this machine, so they may differ when a starter "
    "is written again. Resume a run from this file, or from the copy that it keeps as "
    "`configuration.yaml`.",
)


def starter_config(
    environment: str, *, trainer: str | None = None, overrides: Mapping[str, Any] | None = None
) -> str:
    """Do what `sparring init` does: play an env at random, and write a config that suits it.

    Example:
        ```python
        from pathlib import Path

        import sparring

        Path("acrobot.yaml").write_text(sparring.starter_config("gymnasium:Acrobot-v1"))
        run = sparring.train("acrobot.yaml", run_id="acrobot")
        ```

    Args:
        environment: `TYPE:ID`, such as `gymnasium:CartPole-v1` or `openspiel:tic_tac_toe`.
        trainer: The trainer type to write settings for. By default it is chosen to suit the env.
        overrides: Values by dotted key, all under `environment`, such as `environment.args.size`.

    Returns:
        The config as YAML, with the reason for each choice in a comment.

    Raises:
        TrainerConfigError: An argument is wrong, the env cannot be built, or the trainer type does
            not learn from play.
        EnvError: The env failed while it was played.
    """
    for key in overrides or {}:
        require_environment_key(key, f"overrides: {key}")
    return write_starter(environment, trainer, [overrides or {}], discover())


def require_environment_key(key: str, where: str) -> None:
    """Refuse to override any other part of a starter, since the reasons would no longer hold."""
    if not key.startswith("environment."):
        raise TrainerConfigError(
            f"{where}: init takes only keys under `environment`. Edit the rest later."
        )


def write_starter(
    environment: str,
    trainer: str | None,
    overrides: Overrides,
    registry: Registry,
    max_steps: int | None = None,
) -> str:
    """The starter's text, for overrides in any form that `load_config` takes.

    With `max_steps`, the length of the run is not chosen, and what depends on it follows that.
    """
    if trainer is not None:
        trainer = _checked_trainer(trainer, registry)
    request = ("init", {"environment": _environment_named(environment, registry)})
    defaults = _environment_of(load_config(None, registry, [request]))
    config = load_config(None, registry, [request, *overrides])
    is_raw_atari = atari.is_raw_atari(_environment_of(config))
    is_atari = is_raw_atari or atari.is_pooled_atari(_environment_of(config))
    if is_raw_atari:
        config = load_config(None, registry, [request, *overrides, atari.preprocessing()])

    # What an env prints, such as pygame's greeting, must stay out of a config that is redirected.
    with contextlib.redirect_stdout(sys.stderr):
        _check_rules(_environment_of(config), registry)
        sides = corrected_sides(config, registry)
        if sides is not None:
            agents = {"environment": {"agents": sides.value}}
            config = load_config(None, registry, [request, *overrides, agents])
        survey = survey_env(config, registry)

    section = _changed_keys(_environment_of(config), defaults)
    if sides is not None:
        section["agents"] = sides
    if is_raw_atari:
        reason = "Atari's usual preprocessing: every fourth frame, 84 x 84 and grey, four at once."
        section["wrappers"] = Noted(section["wrappers"], reason)
    for name in survey.behaviors:
        check_behavior_name(name)

    behaviors: Section = {}
    config_section: Section = {"environment": section, "behaviors": behaviors}
    tasks = [Task(survey, name, is_atari=False, workers=0) for name in survey.behaviors]
    first = tasks[0]
    secret = None
    if all(map(hidden.suits, tasks)):
        with contextlib.redirect_stdout(sys.stderr):
            secret = find_secret(config, registry)

    if trainer == "alphazero" or (trainer is None and can_search(first)):
        with contextlib.redirect_stdout(sys.stderr):
            copies, behaviors[first.name] = search_recipe(first, config, registry, max_steps)
        if hasattr(_environment_of(config).settings, "copies"):
            section.setdefault("copies", copies)
        config_section["torch_settings"] = {"threads": ONE_THREAD}
    elif secret and trainer in (None, hidden.TRAINER):
        _add_copies_and_workers(
            section, _environment_of(config), survey, hidden.hidden_copies(tasks)
        )
        sized = load_config(None, registry, [("init", {"environment": plain_values(section)})])
        with contextlib.redirect_stdout(sys.stderr):
            behaviors |= hidden.hidden_recipe(tasks, secret, sized, registry, max_steps)
        config_section["torch_settings"] = {"threads": ONE_THREAD}
    else:
        copies = copies_for(survey, is_atari)
        workers = _add_copies_and_workers(section, _environment_of(config), survey, copies)
        for name in survey.behaviors:
            task = Task(survey, name, is_atari=is_atari, workers=workers)
            behaviors[name] = behavior_section(task, trainer, max_steps)
            if secret:
                behaviors[name].value["stochastic"] = hidden.STOCHASTIC
        written = load_config(None, registry, [("init", plain_values(config_section))])
        specs = {task.name: task.spec for task in tasks}
        if precision := precision_for(written, specs):
            config_section["torch_settings"] = {"precision": precision}

    lines = [line for paragraph in HEADER for line in comment_lines(paragraph)]
    lines += section_lines(config_section)
    return "\n".join(lines) + "\n"


def _check_rules(environment: Choice, registry: Registry) -> None:
    if environment.type != "game":
        return
    settings = environment.settings
    given = given_environments(registry).get(settings.id)
    check_game(given.source if given else find_game_class(settings.id), settings.args)


def _checked_trainer(name: str, registry: Registry) -> str:
    component = ConfigStructurer(registry).look_up("trainer", name)
    if not getattr(component.settings, "needs_environment", True):
        raise TrainerConfigError(
            f"The trainer type {name!r} learns from data, so it has no starter for an environment. "
            "Write a config for it."
        )
    return component.name


def _environment_named(environment: str, registry: Registry) -> dict[str, str]:
    """The `environment` section that `TYPE:ID`, or a batched game's own name, stands for."""
    env_type, _, env_id = environment.partition(":")
    if not env_id:
        types = ", ".join(registry.names("environment"))
        raise TrainerConfigError(
            f"expected TYPE:ID, as in gymnasium:CartPole-v1, not {env_type!r}. Types: {types}."
        )
    is_type = env_type.lower() in registry.names("environment")
    with contextlib.redirect_stdout(sys.stderr):
        if not is_type and names_batched_game(environment):
            return {"type": "batched", "id": environment}
    return {"type": env_type, "id": env_id}


def _environment_of(config: RunConfig) -> Choice:
    assert config.environment is not None
    return config.environment


def _changed_keys(environment: Choice, defaults: Choice) -> Section:
    """The type, the id, and the keys that were overridden."""
    default_values = to_plain(defaults)
    section = {}
    for key, value in to_plain(environment).items():
        if key in ("type", "id") or value != default_values.get(key):
            section[key] = value
    return section


def _add_copies_and_workers(
    section: Section, environment: Choice, survey: Survey, chosen: Noted
) -> int:
    """Add the two keys if this type of env has them and the user has not set them.

    Returns the number of workers that the run will have.
    """
    settings = environment.settings
    takes_workers = hasattr(settings, "copies") and hasattr(settings, "workers")
    if not takes_workers:
        if isinstance(settings, CopiesSettings):
            section.setdefault("copies", chosen)
        return 0
    copies = settings.copies
    if "copies" not in section:
        copies = max(chosen.value, settings.workers)
        section["copies"] = Noted(copies, chosen.reason)
    if "workers" in section or section.get("vectorized"):
        return settings.workers

    workers = worker_count(survey, copies)
    if workers:
        milliseconds = f"{1000 * survey.step_seconds:.2g} ms"
        reason = f"Chosen by the clock: a step takes {milliseconds}. This changes no result."
        section["workers"] = Noted(workers, reason)
    return workers
