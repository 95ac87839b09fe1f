"""Reads the small JSON files in which a run's folder keeps what was measured after the training."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from sparring.errors import InputError

T = TypeVar("T")


def read_json_record(path: Path, version: int, parse: Callable[[Any], T], remedy: str) -> T:
    """What `parse` makes of the file. If that is damaged, the message ends with `remedy`.

    Raises:
        InputError: It is damaged, or its format is newer than `version`.
    """
    try:
        data = json.loads(path.read_bytes())
        if data["version"] > version:
            raise InputError(f"{path} has a newer format. Upgrade Sparring to open it.")
        return parse(data)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, ExceptionGroup) as error:
        raise InputError(f"{path} is damaged. {remedy}") from error
