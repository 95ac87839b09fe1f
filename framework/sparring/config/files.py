"""Checks on the files that a config names in fields marked `must_exist`."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from sparring.config.settings.choice import Choice
from sparring.errors import TrainerConfigError


def missing_files(settings: Any) -> Iterator[str]:
    """Yield one message for each absent file, anywhere within `settings`."""
    for keys, path in _required_paths(settings, keys=(), must_exist=False):
        # `Path.exists` would raise on a name that is too long.
        if not os.path.exists(path):  # noqa: PTH110
            yield f"{'.'.join(keys)}: there is no file or folder {str(path)!r}.{_hint(path)}"


def _hint(path: Path) -> str:
    """Why a path that looks right may name nothing, to append to a message."""
    if "\\" in path.as_posix():
        return " Only Windows parts folders with a backslash. Write /, which works everywhere."
    if any(character in path.name for character in "*?"):
        return " Patterns are not expanded. Name the folder."
    if any(part.startswith(("$", "%")) for part in path.parts):
        return " Environment variables are not expanded."
    return ""


def require_files(settings: Any) -> None:
    """Raise `TrainerConfigError` if any file that `settings` needs is absent."""
    if missing := list(missing_files(settings)):
        advice = "A relative path is looked for in the working directory, then beside the config."
        raise TrainerConfigError("\n".join([*missing, advice]))


def _required_paths(
    value: Any, keys: tuple[str, ...], must_exist: bool
) -> Iterator[tuple[tuple[str, ...], Path]]:
    """Each required path within `value`, after its keys. `must_exist` is the nearest field's."""
    if isinstance(value, Path):
        if must_exist:
            yield keys, value
    elif isinstance(value, Choice):
        yield from _required_paths(value.settings, keys, must_exist=False)
    elif isinstance(value, Mapping | list | tuple):
        children = value.items() if isinstance(value, Mapping) else enumerate(value)
        for key, child in children:
            yield from _required_paths(child, (*keys, str(key)), must_exist)
    elif attrs.has(type(value)):
        for field in attrs.fields(type(value)):
            child = getattr(value, field.name)
            is_marked = field.metadata.get("must_exist", False)
            yield from _required_paths(child, (*keys, field.name), is_marked)
