"""Building what plays a run's rounds: a local Collector, or what the `collector` section names."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import attrs

from sparring import fastpath
from sparring.config import RunConfig, Sampler, from_plain, to_plain
from sparring.discovery import discover
from sparring.envs import EnvContext, EnvironmentParameterManager
from sparring.errors import TrainerConfigError
from sparring.named_classes import names_class
from sparring.registry import Registry, given_classes, given_environments
from sparring.running.environment import closed_on_error, open_env
from sparring.running.given_env import GivenEnv, given_id, not_given_error
from sparring.seeds import derive_seed
from sparring.specs import State
from sparring.training import Collector, CollectorContext
from sparring.training.collection.overlapped import OverlappedCollector
from sparring.training.restore import plugins_of

# A component's kind, its name, and the distribution that provides it.
Requirement = tuple[str, str, str]


class _Given(NamedTuple):
    """What only this program has, and so is sent along with the config."""

    classes: dict[str, type]
    environments: dict[str, GivenEnv]


def open_collector(
    context: EnvContext, registry: Registry, parameters: EnvironmentParameterManager, seed: int
) -> Collector:
    """A collector with its env reset. The caller closes `collector.env`."""
    config = context.config
    # These two play in this process, and so need nothing sent anywhere.
    if config.collector is None or config.collector.component.load() is OverlappedCollector:
        collector_class = Collector if config.collector is None else OverlappedCollector
        env = open_env(context, registry, parameters)
        with closed_on_error(env):
            return collector_class(env, seed)

    # As plain data, since a process that lacks a plugin could not even unpickle its settings.
    plain_config = to_plain(attrs.evolve(config, collector=None, stats_writers=()))
    folder = None if context.folder is None else context.folder.absolute()
    requirements = _requirements(config, registry)
    given = _Given(_script_classes(requirements, registry), _portable_envs(context, registry))
    opener = functools.partial(
        _open_remote_collector, plain_config, requirements, given, folder, seed
    )
    return config.collector.build(CollectorContext(samplers=parameters.samplers(), open=opener))


def _requirements(config: RunConfig, registry: Registry) -> list[Requirement]:
    """The components that reading the config and building its env call for."""
    if config.environment is None:
        env = registry.get("environment", "unity")
    else:
        env = config.environment.component
    of_trainers: set[Requirement] = set()
    for settings in (*config.behaviors.values(), config.default_settings):
        if settings is not None:
            of_trainers.update(plugins_of(settings, registry))
    return [(env.kind, env.name, env.distribution), *sorted(of_trainers)]


def _script_classes(requirements: Sequence[Requirement], registry: Registry) -> dict[str, type]:
    """The named classes that no other process could import."""
    classes = {}
    for kind, name, _ in requirements:
        if name.startswith("__main__:") or "<locals>" in name:
            classes[name] = registry.get(kind, name).load()
    return classes


def _portable_envs(context: EnvContext, registry: Registry) -> dict[str, GivenEnv]:
    environment = context.config.environment
    env_id = given_id(environment)
    if environment is None or env_id is None:
        return {}
    if env_id not in given_environments(registry):
        raise not_given_error(env_id)
    return {env_id: given_environments(registry)[env_id].portable(environment, context)}


def _open_remote_collector(
    plain_config: State,
    requirements: Sequence[Requirement],
    given: _Given,
    folder: Path | None,
    seed: int,
    index: int,
    samplers: Mapping[str, Sampler],
) -> Collector:
    """Build collector number `index`. This runs in another process, perhaps on another machine."""
    registry = discover()
    given_classes(registry).update(given.classes)
    given_environments(registry).update(given.environments)
    _require_installed(requirements, registry)
    config = from_plain(plain_config, RunConfig, registry, "the run's config", may_import=True)

    # Several collectors may launch their Unity players on one machine.
    players = config.env_settings
    if players.base_port:
        players = attrs.evolve(players, base_port=players.base_port + index * players.num_envs)
    logs = None if folder is None else folder / "run_logs" / f"collector-{index}"
    context = EnvContext(config=attrs.evolve(config, env_settings=players), folder=logs)

    env = open_env(context, registry)
    with closed_on_error(env), fastpath.switched(config.torch_settings.fast_path):
        if samplers:
            env.set_parameters(samplers)
        return Collector(env, derive_seed(seed, "collector", index))


def _require_installed(requirements: Sequence[Requirement], registry: Registry) -> None:
    problems = []
    for kind, name, distribution in requirements:
        if name not in registry.names(kind) and not names_class(kind, name):
            component = f"the {kind.replace('_', ' ')} type {name!r}"
            problems.append(
                f"The plugin {distribution}, which provides {component}, is not installed there."
            )
    if problems:
        lines = [*problems, "Install it on every machine.", *registry.problems]
        raise TrainerConfigError("\n".join(lines))
