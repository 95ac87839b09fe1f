"""Refusing a `--force` that would delete what the new run is to start from or read."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from sparring.config import Choice, RunConfig, SelfPlaySettings
from sparring.errors import InputError
from sparring.storage import RunFolder


def refuse_clearing_inputs(config: RunConfig, folder: RunFolder) -> None:
    """Raise an `InputError` if the config names a file that clearing the folder would delete."""
    options = config.checkpoint_settings
    inputs = list(_named_paths(config, keys=()))
    if options.initialize_from:
        inputs.insert(0, ("--initialize-from", options.results_dir / options.initialize_from))
    if config.env_settings.env_path:
        inputs.append(("--env", Path(config.env_settings.env_path)))

    for key, path in inputs:
        if folder.would_clear(path) and path.exists():
            raise InputError(
                f"{key} names {path}, which --force would delete. Train under another --run-id."
            )


def _named_paths(value: Any, keys: tuple[str, ...]) -> Iterator[tuple[str, Path]]:
    """Each path that the settings read from, after its dotted key."""
    if isinstance(value, Path):
        yield ".".join(keys), value
    elif isinstance(value, Choice):
        yield from _named_paths(value.settings, keys)
    elif isinstance(value, Mapping | list | tuple):
        children = value.items() if isinstance(value, Mapping) else enumerate(value)
        for key, child in children:
            yield from _named_paths(child, (*keys, str(key)))
    elif attrs.has(type(value)):
        for field in attrs.fields(type(value)):
            if not field.metadata.get("output"):
                yield from _named_paths(getattr(value, field.name), (*keys, field.name))

    if isinstance(value, SelfPlaySettings):  # An opponent is text, which may be a path.
        for key in ("opponents", "anchors"):
            for text in getattr(value, key) or ():
                yield ".".join((*keys, key)), Path(text)
