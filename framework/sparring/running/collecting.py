"""Building what plays a run's rounds."""

from sparring.envs import EnvContext, EnvironmentParameterManager
from sparring.registry import Registry
from sparring.running.environment import open_env
from sparring.training import Collector


def open_collector(
    context: EnvContext, registry: Registry, parameters: EnvironmentParameterManager, seed: int
) -> Collector:
    """A collector with its env reset. The caller closes `collector.env`."""
    env = open_env(context, registry, parameters)
    try:
        return Collector(env, seed)
    except BaseException:
        env.close()
        raise
