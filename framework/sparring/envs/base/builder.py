"""Builds the Gymnasium or PettingZoo env objects that a config names, with their wrappers."""

from collections.abc import Callable, Mapping
from typing import Any

from sparring.builtin.environments import WrappedSettings, WrapperSettings
from sparring.envs.base.introspection import is_batched_class
from sparring.envs.base.meter import Metering
from sparring.envs.base.wrappers import warn_of_lost_statistics
from sparring.errors import SparringError, TrainerConfigError
from sparring.importing import import_callable


class EnvBuilder:
    """Calls a factory with the configured `args`, and wraps what it gives.

    It holds the factory and the wrappers themselves and not their names, so that a worker can be
    sent those that a script or a notebook defines.

    Args:
        factory: Makes one env.
        settings: The `environment` section.
        render_mode: A further argument for the factory, unless it is None.
        wrapper_module: Where a wrapper is looked up that is named without a module.

    Attributes:
        metering: How the rewards of what it builds are to be measured.
    """

    def __init__(
        self,
        factory: Callable[..., Any],
        settings: WrappedSettings,
        render_mode: str | None,
        wrapper_module: str,
    ) -> None:
        if is_batched_class(factory):
            raise TrainerConfigError(
                f"environment.id: {settings.id!r} is a batched game. "
                "Set environment.type to batched."
            )
        self._factory = factory
        self._id = settings.id
        self._args = dict(settings.args)
        if render_mode:
            self._args["render_mode"] = render_mode

        self._wrappers = []
        for entry in settings.wrappers:
            wrapper = WrapperSettings(id=entry) if isinstance(entry, str) else entry
            self._wrappers.append((wrapper, _import_wrapper(wrapper.id, wrapper_module)))
        self.metering = Metering(settings.scores, [wrap for _, wrap in self._wrappers])

    def build(self) -> Any:
        """Make one env, or raise TrainerConfigError."""
        env = call_user_code(f"environment: cannot make {self._id!r}", self._factory, self._args)
        for wrapper, wrap in self._wrappers:
            failure = f"environment.wrappers: cannot apply {wrapper.id!r}"
            env = call_user_code(failure, wrap, wrapper.args, env)
        return env

    def build_many(self, count: int) -> list[Any]:
        """Make `count` separate envs, or raise TrainerConfigError."""
        envs = [self.build() for _ in range(count)]
        if len({id(env) for env in envs}) < count:
            raise TrainerConfigError(
                f"environment.id: {self._id!r} must make a new environment each time it is called."
            )
        warn_of_lost_statistics(envs[0])
        return envs


def _import_wrapper(wrapper_id: str, default_module: str) -> Callable[..., Any]:
    """Import `module:Class`, `module.Class`, or a bare `Class` of the default module."""
    separator = ":" if ":" in wrapper_id else "."
    module, _, name = wrapper_id.rpartition(separator)
    return import_callable(f"{module or default_module}:{name}", "environment.wrappers")


def call_user_code(
    failure: str, function: Callable[..., Any], args: Mapping[str, Any], *positional: Any
) -> Any:
    """Call the user's code, and report a crash as a config error that begins with `failure`."""
    try:
        return function(*positional, **args)
    except SparringError:
        raise
    except Exception as error:
        given = f" with the args {dict(args)}" if args else ""
        cause = f" ({error.__cause__})" if isinstance(error.__cause__, ImportError) else ""
        raise TrainerConfigError(
            f"{failure}{given}. {type(error).__name__}: {error}{cause}"
        ) from error
