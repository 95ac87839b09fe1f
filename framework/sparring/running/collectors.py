"""Building what plays a run's rounds: a Collector in this process, or whatever the `collector` section names."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from sparring.config import RunConfig, Sampler, from_plain, to_plain
from sparring.discovery import discover
from sparring.envs import Env, EnvContext, EnvironmentParameterManager
from sparring.errors import TrainerConfigError
from sparring.registry import Registry
from sparring.running.environment import open_env
from sparring.seeds import derive_seed
from sparring.specs import State
from sparring.training import Collector, CollectorContext
from sparring.training.restore import plugins_of


def open_collector(
    context: EnvContext, registry: Registry, parameters: EnvironmentParameterManager, seed: int
) -> Collector:
    """A collector with its env reset. The caller closes `collector.env`."""
    config = context.config
    if config.collector is None:
        return _collector_of(open_env(context, registry, parameters), seed)
    # As plain data, since a process that lacks a plugin could not even unpickle its settings.
    plain = to_plain(attrs.evolve(config, collector=None, stats_writers=()))
    folder = context.folder and context.folder.absolute()
    opener = functools.partial(_open_one_of_many, plain, _plugins(config, registry), folder, seed)
    return config.collector.build(CollectorContext(samplers=parameters.samplers(), open=opener))


def _collector_of(env: Env, seed: int) -> Collector:
    try:
        return Collector(env, seed)
    except BaseException:
        env.close()
        raise


def _plugins(config: RunConfig, registry: Registry) -> list[tuple[str, str, str]]:
    """The kind, name and distribution of each component that reading the config and building its env call for."""
    env = (
        config.environment.component if config.environment else registry.get("environment", "unity")
    )
    entries = [
        settings for settings in (*config.behaviors.values(), config.default_settings) if settings
    ]
    used = {plugin for settings in entries for plugin in plugins_of(settings, registry)}
    return [(env.kind, env.name, env.distribution), *sorted(used)]


def _open_one_of_many(
    plain: State,
    plugins: Sequence[tuple[str, str, str]],
    folder: Path | None,
    seed: int,
    index: int,
    samplers: Mapping[str, Sampler],
) -> Collector:
    registry = discover()
    if missing := [
        f"The plugin {distribution}, which provides the {kind.replace('_', ' ')} type {name!r}, is not installed there."
        for kind, name, distribution in plugins
        if name not in registry.names(kind)
    ]:
        raise TrainerConfigError(
            "\n".join([*missing, "Install it on every machine.", *registry.problems])
        )
    config = from_plain(plain, RunConfig, registry, "the run's config")
    players = config.env_settings
    if players.base_port:  # Several collectors may launch their Unity players on one machine.
        players = attrs.evolve(players, base_port=players.base_port + index * players.num_envs)
    logs = folder and folder / "run_logs" / f"collector-{index}"
    env = open_env(
        EnvContext(config=attrs.evolve(config, env_settings=players), folder=logs), registry
    )
    try:
        if samplers:
            env.set_parameters(samplers)
    except BaseException:
        env.close()
        raise
    return _collector_of(env, derive_seed(seed, "collector", index))
