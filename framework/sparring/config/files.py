"""The files that a config names in fields marked `must_exist`."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from sparring.config.choice import Choice
from sparring.errors import TrainerConfigError


def missing_files(
    settings: Any, keys: tuple[str, ...] = (), must_exist: bool = False
) -> Iterator[str]:
    """One message for each absent file, anywhere within `settings`."""
    if isinstance(settings, Path):
        if must_exist and not os.path.exists(settings):  # noqa: PTH110  Path.exists raises on a name that is too long.
            yield f"{'.'.join(keys)}: there is no file or folder {str(settings)!r}."
    elif isinstance(settings, Choice):
        yield from missing_files(settings.settings, keys)
    elif isinstance(settings, Mapping | list | tuple):
        for key, child in (
            settings.items() if isinstance(settings, Mapping) else enumerate(settings)
        ):
            yield from missing_files(child, (*keys, str(key)), must_exist)
    elif attrs.has(type(settings)):
        for field in attrs.fields(type(settings)):
            child = getattr(settings, field.name)
            yield from missing_files(
                child, (*keys, field.name), field.metadata.get("must_exist", False)
            )


def require_files(settings: Any) -> None:
    if missing := list(missing_files(settings)):
        hint = "A relative path is looked for in the working directory, then beside the config."
        raise TrainerConfigError("\n".join([*missing, hint]))
