"""Building the env that a config describes."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

import attrs

from sparring.config import Choice, RunConfig
from sparring.config.settings.behavior import has_policy
from sparring.envs import Env, EnvContext, EnvironmentParameterManager, Step
from sparring.errors import TrainerConfigError
from sparring.registry import Registry, given_environments
from sparring.running.faults import hiding_later_faults
from sparring.running.given_env import given_id, not_given_error
from sparring.specs import Actions, BehaviorSpec, Side, State

T = TypeVar("T")


def open_env(
    context: EnvContext, registry: Registry, parameters: EnvironmentParameterManager | None = None
) -> Env:
    """The config's env, with the parameters of the present lessons. The caller closes it."""
    config = context.config
    if config.environment is None and not config.needs_environment:
        names = ", ".join(config.behaviors)
        message = f"{names} learned from data, and has no environment to play in."
        if any(map(has_policy, config.behaviors.values())):
            message += " Add an `environment` section to the run's configuration.yaml, or call "
            message += "sparring.evaluate(run, env=...)."
        raise TrainerConfigError(message)
    if config.environment is None:
        env = _open_unity(context, registry)
    else:
        env = build_env(config.environment, context, registry)

    with closed_on_error(env):
        samplers = {} if parameters is None else parameters.samplers()
        if samplers:
            env.set_parameters(samplers)

    entries = [name for name, settings in config.behaviors.items() if has_policy(settings)]
    # An env without results may announce more behaviors later, so its first is not the only one.
    if len(entries) == 1 and env.reports_results:
        return cast(Env, _RenamedEnv(env, entries[0]))
    return env


def build_env(environment: Choice, context: EnvContext, registry: Registry) -> Env:
    """Build what an `environment` section names, or what a program has given in its place."""
    env_id = given_id(environment)
    if env_id is None:
        return environment.build(context)
    if env_id not in given_environments(registry):
        raise not_given_error(env_id)
    return given_environments(registry)[env_id].build(environment, context)


@contextlib.contextmanager
def closed_on_error(env: Env) -> Iterator[None]:
    """Close the env if the block fails, since nobody else has it yet."""
    try:
        yield
    except BaseException:
        with hiding_later_faults():
            env.close()
        raise


def _open_unity(context: EnvContext, registry: Registry) -> Env:
    """ML-Agents' configs have no `environment` section, so a config without one means Unity."""
    try:
        unity = registry.get("environment", "unity")
    except TrainerConfigError as error:
        raise TrainerConfigError(
            f"A config without `environment` needs Unity, but there is {error}"
        ) from error
    make_env = unity.load()
    return make_env(unity.settings(), context)


class _RenamedEnv:
    """Gives an env's only behavior the name of the config's only entry."""

    def __init__(self, env: Env, name: str) -> None:
        self._env = env
        self._name = name
        self._inner_name: str | None = None  # The env's own name for it, if that differs.

    def __getattr__(self, attribute: str) -> Any:
        found = getattr(self._env, attribute)
        # An env may lack this method, and then the wrapper must lack it too.
        return self._load_state_dict if attribute == "load_state_dict" else found

    @property
    def specs(self) -> Mapping[str, BehaviorSpec]:
        return self._renamed(self._env.specs)

    @property
    def sides(self) -> Sequence[Side]:
        return [(self._outer_name(name), team) for name, team in self._env.sides]

    def reset(self, seed: int) -> Step:
        step = self._env.reset(seed)
        if len(self._env.specs) == 1 and self._name not in self._env.specs:
            (self._inner_name,) = self._env.specs
        return self._renamed_step(step)

    def step(self, actions: Mapping[str, Actions]) -> Step:
        if self._inner_name is not None:
            actions = _with_key_renamed(actions, self._name, self._inner_name)
        return self._renamed_step(self._env.step(actions))

    def _load_state_dict(self, state: State) -> Step | None:
        step = cast(Any, self._env).load_state_dict(state)
        return self._renamed_step(step) if step else step

    def _outer_name(self, name: str) -> str:
        return self._name if name == self._inner_name else name

    def _renamed(self, by_behavior: Mapping[str, T]) -> Mapping[str, T]:
        return _with_key_renamed(by_behavior, self._inner_name, self._name)

    def _renamed_step(self, step: Step) -> Step:
        if self._inner_name is None:
            return step
        ended = self._renamed(step.ended)
        deciding = self._renamed(step.deciding)
        return Step(ended, deciding, step.results, step.stats)


def _with_key_renamed(mapping: Mapping[str, T], old: str | None, new: str) -> dict[str, T]:
    return {new if key == old else key: value for key, value in mapping.items()}


def without_workers(config: RunConfig) -> RunConfig:
    """The same config, with all copies of its env in this process."""
    environment = config.environment
    if environment is None or not getattr(environment.settings, "workers", 0):
        return config
    settings = attrs.evolve(environment.settings, workers=0)
    return attrs.evolve(config, environment=attrs.evolve(environment, settings=settings))


def rules_hide_nothing(env: Any) -> bool | None:
    """Whether a plain class or an OpenSpiel game says that it takes turns and has no secrets.

    For any other env it is None.
    """
    if hasattr(env, "rules"):
        return env.rules.perfect_information
    if not hasattr(env, "game"):
        return None
    kind = env.game.get_type()
    return kind.information.name == "PERFECT_INFORMATION" and kind.dynamics.name == "SEQUENTIAL"
