"""Imports what a config names, and explains a failure in the config's terms.

Each function raises TrainerConfigError. `key` is the config key that the message begins with.
"""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from sparring.errors import TrainerConfigError
from sparring.installing import pip_command


def require(module: str, needed_by: str, package: str) -> ModuleType:
    """Import an optional dependency, or say which package to install and what needs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise TrainerConfigError(
            f"{needed_by} needs {module} ({error}). Run: {pip_command(package)}"
        ) from error


def import_module(name: str, key: str) -> ModuleType:
    """Import an installed module, or else one in the working directory."""
    try:
        return _import_installed_or_local(name)
    except Exception as error:
        raise TrainerConfigError(
            f"{key}: cannot import {name!r} ({type(error).__name__}: {error}). "
            "It must be installed, or lie in the working directory."
        ) from error


def _import_installed_or_local(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        top_level = name.partition(".")[0]
        here = Path.cwd()
        is_local = (here / f"{top_level}.py").is_file() or (here / top_level).is_dir()
        if not is_local:
            raise
        sys.path.append(str(here))
        importlib.invalidate_caches()
        return importlib.import_module(name)


def import_callable(target: str, key: str) -> Callable[..., Any]:
    """Import the class or function that `package.module:name` stands for."""
    module, _, name = target.partition(":")
    found: Any = import_module(module, key)
    for part in name.split("."):
        found = getattr(found, part, None)
    if not callable(found):
        raise TrainerConfigError(f"{key}: the module {module!r} has no class or function {name!r}.")
    return found
