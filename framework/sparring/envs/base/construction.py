"""Builds the env objects that a config names."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from sparring.builtin.environments import WrappedSettings, WrapperSettings
from sparring.envs.protocol import EnvContext
from sparring.errors import SparringError, TrainerConfigError
from sparring.installing import pip_command


def require(module: str, needed_by: str, package: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise TrainerConfigError(
            f"{needed_by} needs {module} ({error}). Run: {pip_command(package)}"
        ) from error


def import_module(name: str, key: str) -> ModuleType:
    """Import an installed module, or else one in the working directory."""
    try:
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError:
            top = name.partition(".")[0]
            here = Path.cwd()
            if not (here / f"{top}.py").is_file() and not (here / top).is_dir():
                raise
            sys.path.append(str(here))
            importlib.invalidate_caches()
            return importlib.import_module(name)
    except Exception as error:
        raise TrainerConfigError(
            f"{key}: cannot import {name!r} ({type(error).__name__}: {error}). "
            "It must be installed, or lie in the working directory."
        ) from error


def import_callable(target: str, key: str) -> Callable[..., Any]:
    module, _, name = target.partition(":")
    found: Any = import_module(module, key)
    for part in name.split("."):
        found = getattr(found, part, None)
    if not callable(found):
        raise TrainerConfigError(f"{key}: the module {module!r} has no class or function {name!r}.")
    return found


class EnvBuilder:
    """Calls `factory` with `args`, and wraps what it gives. A wrapper's bare name is looked up in `wrapper_home`.

    It holds the objects and not their names, so that a worker can be sent those of a script or a notebook.
    """

    def __init__(
        self,
        factory: Callable[..., Any],
        settings: WrappedSettings,
        context: EnvContext,
        wrapper_home: str,
    ) -> None:
        self._factory = factory
        self._id = settings.id
        self._args = {
            **settings.args,
            **({"render_mode": context.render_mode} if context.render_mode else {}),
        }
        self._wrappers = []
        for entry in settings.wrappers:
            wrapper = WrapperSettings(id=entry) if isinstance(entry, str) else entry
            module, _, name = wrapper.id.rpartition(":" if ":" in wrapper.id else ".")
            wrap = import_callable(f"{module or wrapper_home}:{name}", "environment.wrappers")
            self._wrappers.append((wrapper, wrap))

    def one(self) -> Any:
        env = _call(f"environment: cannot make {self._id!r}", self._factory, self._args)
        for wrapper, wrap in self._wrappers:
            env = _call(
                f"environment.wrappers: cannot apply {wrapper.id!r}", wrap, wrapper.args, env
            )
        return env

    def many(self, count: int) -> list[Any]:
        envs = [self.one() for _ in range(count)]
        if len(set(map(id, envs))) < len(envs):
            raise TrainerConfigError(
                f"environment.id: {self._id!r} must make a new environment each time it is called."
            )
        return envs


def _call(failure: str, function: Callable[..., Any], args: Any, *first: Any) -> Any:
    try:
        return function(*first, **args)
    except SparringError:
        raise
    except Exception as error:
        given = f" with the args {dict(args)}" if args else ""
        cause = f" ({error.__cause__})" if isinstance(error.__cause__, ImportError) else ""
        raise TrainerConfigError(
            f"{failure}{given}. {type(error).__name__}: {error}{cause}"
        ) from error
