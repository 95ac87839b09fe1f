"""Builds the env of `type: envpool`."""

from sparring.builtin.environments import EnvPoolSettings
from sparring.envs.envpool.atari import AtariEnv
from sparring.envs.envpool.lookup import find_spec, is_atari
from sparring.envs.envpool.pool import Pool, PoolEnv
from sparring.envs.protocol import Env, EnvContext


def make_env(settings: EnvPoolSettings, context: EnvContext) -> Env:
    """Describe a pool of copies. The pool itself is built by each reset."""
    spec = find_spec(settings.id, settings.args)
    pool = Pool(settings, spec, context.copies or settings.copies, context.render_mode)
    if is_atari(settings.id):
        return AtariEnv(pool, settings)
    return PoolEnv(pool, settings)
