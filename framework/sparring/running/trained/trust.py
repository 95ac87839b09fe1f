"""Which code a stored config names, and refusing it where the config came from a lone checkpoint.

A run's folder is trusted, as a config is. A checkpoint on its own looks like mere data, and is what
people download, so nothing that it names is imported unless the user says so.
"""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sparring.builtin.environments import (
    CopiesSettings,
    OpenSpielSettings,
    PettingZooSettings,
    WrappedSettings,
)
from sparring.config import Choice, to_plain
from sparring.envs.pettingzoo.lookup import find_registered_factory
from sparring.errors import CheckpointError
from sparring.running.given_env import GIVEN_IDS

# The start of `module:name`, but not of a path on a Windows drive.
_MODULE_AND_COLON = re.compile(r"(?![A-Za-z]:[/\\])[\w.-]+:")
_DOTTED_NAME = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)+")


def refuse_code_in_environment(source: str | Path, environment: Choice | None) -> None:
    """Raise `CheckpointError` if building this env would import a module that it names."""
    if environment is not None:
        for key, text in _named_code(environment):
            raise untrusted_code_error(source, f"environment.{key}", text)


def untrusted_code_error(source: str | Path, key: str, text: str) -> CheckpointError:
    """The error for the checkpoint `source`, which names the code `text` under `key`."""
    return CheckpointError(
        f"{source} is a checkpoint outside its run folder, and its {key} names code to import and "
        f"run: {text!r}. If you trust the file, add --trust-checkpoint "
        "(in Python, trust_checkpoint=True)."
    )


def _named_code(environment: Choice) -> Iterator[tuple[str, str]]:
    """The key and the text of each setting that names a module."""
    settings = environment.settings
    if not isinstance(settings, CopiesSettings):
        # What a plugin's env imports is unknown, so whatever looks like a module counts.
        for key, value in to_plain(environment).items():
            for text in _texts(value) if key != "type" else ():
                if _MODULE_AND_COLON.match(text) or _DOTTED_NAME.fullmatch(text):
                    yield key, text
        return

    if _id_names_module(settings):
        yield "id", settings.id
    arguments = [settings.args]
    for wrapper in settings.wrappers if isinstance(settings, WrappedSettings) else ():
        name = wrapper if isinstance(wrapper, str) else wrapper.id
        if not name.isidentifier():  # A bare name is one of the library's own wrappers.
            yield "wrappers", name
        if not isinstance(wrapper, str):
            arguments.append(wrapper.args)

    # A registered env may pass an argument on as an id, as Gymnasium's shims for Gym do.
    for text in _texts(arguments):
        if _MODULE_AND_COLON.match(text):
            yield "args", text


def _id_names_module(settings: CopiesSettings) -> bool:
    if settings.id in GIVEN_IDS:
        return False
    if isinstance(settings, OpenSpielSettings):
        return ":" in settings.id.partition("(")[0]
    if ":" in settings.id:
        return True
    # An id that PettingZoo does not know is tried as the name of a module.
    if isinstance(settings, PettingZooSettings):
        return find_registered_factory(settings.id, settings.api) is None
    return False


def _texts(value: Any) -> Iterator[str]:
    """Every text within plain data."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for child in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(child)
