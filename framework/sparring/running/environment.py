"""Building the env that a config, or a stored run, describes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

from sparring.config import RunConfig, from_plain, load_config
from sparring.envs import Env, EnvContext, EnvironmentParameterManager, Step
from sparring.errors import TrainerConfigError
from sparring.registry import Registry
from sparring.specs import Actions, BehaviorSpec, Side
from sparring.storage import find_checkpoint, read_run_state, run_of
from sparring.storage.layout import CONFIGURATION
from sparring.training.restore import require_plugins, require_plugins_of_run

T = TypeVar("T")


def open_env(
    context: EnvContext, registry: Registry, parameters: EnvironmentParameterManager | None = None
) -> Env:
    """The config's env, with the present lessons' parameters. Without an `environment` section it is Unity."""
    config = context.config
    if not config.needs_environment:
        raise TrainerConfigError(
            f"{', '.join(config.behaviors)} learned from data, and has no environment to play in."
        )
    if config.environment is None:
        try:
            unity = registry.get("environment", "unity")
        except TrainerConfigError as error:
            raise TrainerConfigError(
                f"A config without `environment` needs Unity, but there is {error}"
            ) from error
        env: Env = unity.load()(unity.settings(), context)
    else:
        env = config.environment.build(context)
    try:
        if parameters is not None and (samplers := parameters.samplers()):
            env.set_parameters(samplers)
    except BaseException:
        env.close()
        raise
    entries = [name for name, settings in config.behaviors.items() if settings.needs_environment]
    # An env without results may announce more behaviors later, so its first one cannot be taken for the only one.
    return (
        cast(Env, _Renamed(env, entries[0])) if len(entries) == 1 and env.reports_results else env
    )


class _Renamed:
    """Gives an env's only behavior the name of the config's only entry."""

    def __init__(self, env: Env, name: str) -> None:
        self._env = env
        self._name = name
        self._own_name: str | None = None  # Set if it differs.

    def __getattr__(self, attribute: str) -> Any:
        found = getattr(self._env, attribute)
        if attribute == "load_state_dict":  # Not a method of this class, since the env may lack it.
            return lambda state: (step := found(state)) and self._step_out(step)
        return found

    @property
    def specs(self) -> Mapping[str, BehaviorSpec]:
        return self._out(self._env.specs)

    @property
    def sides(self) -> Sequence[Side]:
        return [
            (self._name if name == self._own_name else name, team) for name, team in self._env.sides
        ]

    def reset(self, seed: int) -> Step:
        step = self._env.reset(seed)
        if len(self._env.specs) == 1 and self._name not in self._env.specs:
            (self._own_name,) = self._env.specs
        return self._step_out(step)

    def step(self, actions: Mapping[str, Actions]) -> Step:
        if self._own_name is not None:
            actions = {
                self._own_name if name == self._name else name: part
                for name, part in actions.items()
            }
        return self._step_out(self._env.step(actions))

    def _step_out(self, step: Step) -> Step:
        if self._own_name is None:
            return step
        return Step(self._out(step.ended), self._out(step.deciding), step.results, step.stats)

    def _out(self, by_behavior: Mapping[str, T]) -> Mapping[str, T]:
        return {
            self._name if name == self._own_name else name: part
            for name, part in by_behavior.items()
        }


def stored_config(source: str | Path, registry: Registry) -> RunConfig:
    """The config of the run that is or holds `source`. A checkpoint that left its run still knows its own part."""
    run = run_of(source)
    if run is not None and (run / CONFIGURATION).is_file():
        try:
            return load_config(run / CONFIGURATION, registry)
        except TrainerConfigError:
            require_plugins_of_run(run, registry)
            raise
    checkpoint = find_checkpoint(source)
    require_plugins(checkpoint, registry)
    environment = None if checkpoint.spec is None else checkpoint.environment
    plain = {"environment": environment, "behaviors": {checkpoint.behavior: checkpoint.settings}}
    return from_plain(plain, RunConfig, registry, str(source))


def stored_parameters(source: str | Path, config: RunConfig) -> EnvironmentParameterManager:
    """The environment parameters at the lessons that the run has reached."""
    parameters = EnvironmentParameterManager(
        config.environment_parameters, config.env_settings.seed
    )
    if (
        config.environment_parameters
        and (run := run_of(source))
        and (shared := read_run_state(run))
    ):
        parameters.load_state_dict(shared["lessons"])
    return parameters
