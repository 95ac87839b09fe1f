"""From `--grid` flags to checked configs."""

import contextlib
import hashlib
import itertools
import json
import logging
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from sparring.config import RunConfig, load_config, require_files
from sparring.config.parsing.nodes import Node, read_scalar, shorten
from sparring.config.parsing.reader import read_text
from sparring.errors import InputError, TrainerConfigError
from sparring.registry import Registry

logger = logging.getLogger("sparring")

MOST_SETTINGS = 1000
LONGEST_NAME = 80
OWN_KEYS = {
    "env_settings.seed": "Use --seeds.",
    **{
        f"checkpoint_settings.{key}": "The sweep sets it."
        for key in ("run_id", "results_dir", "resume", "force")
    },
}


@attrs.frozen
class Setting:
    """One point of the grid."""

    name: str  # Of its folder.
    values: Mapping[str, Any]  # By dotted key.


def read_grid(flags: Sequence[str]) -> dict[str, list[Any]]:
    """Each key's values. Scalars stay as they were typed, since what they mean depends on the key."""
    grid: dict[str, list[Any]] = {}
    for flag in flags:
        key, _, text = (part.strip() for part in flag.partition("="))
        where = f"--grid {shorten(key, 80)}"
        values = _data(read_text(f"[{text}]", where))
        if not (key and isinstance(values, list) and values):
            raise InputError(
                f"{where}: expected KEY=VALUE,VALUE, as in behaviors.NAME.time_horizon=64,256."
            )
        if (
            len(values) == 1 and isinstance(values[0], list) and values[0]
        ):  # They came in brackets already.
            (values,) = values
        if key in grid:
            raise InputError(
                f"{where} is given twice. Give all of its values once, with commas between them."
            )
        if key in OWN_KEYS:
            raise InputError(f"{where}: this key cannot be varied. {OWN_KEYS[key]}")
        grid[key] = values
    if (count := math.prod(map(len, grid.values()))) > MOST_SETTINGS:
        raise InputError(
            f"The grid has {count:,} settings, and {MOST_SETTINGS:,} is the most. Give fewer values."
        )
    return grid


def expand(
    source: str, overrides: Sequence[Any], grid: Mapping[str, Sequence[Any]], registry: Registry
) -> list[tuple[Setting, RunConfig]]:
    """Every combination with its config. The first that is at fault ends the sweep before it starts."""
    found: list[tuple[Setting, RunConfig]] = []
    with _each_warning_once():
        _check_behaviors(load_config(source, registry, overrides), grid)
        for combination in itertools.product(*grid.values()):
            typed = dict(zip(grid, combination, strict=True))
            values = {key: _plain(value) for key, value in typed.items()}
            try:
                config = load_config(source, registry, [*overrides, ("--grid", typed)])
                require_files(config)
                _check_config(config, registry)
            except TrainerConfigError as error:
                if not grid:
                    raise
                raise TrainerConfigError(
                    f"{error}\nThat is with {label(values)}. Nothing was trained."
                ) from error
            setting = Setting(_folder_name(values), values)
            for other, its_config in found:
                if config == its_config or setting.name == other.name:
                    raise InputError(
                        f"--grid: {label(other.values)} and {label(values)} give the same config. "
                        "Check the key's spelling, and give each value once."
                    )
            found.append((setting, config))
    _warn_if_overridden(grid, [config for _, config in found])
    return found


def short_keys(keys: Sequence[str]) -> list[str]:
    """Of each dotted key, the shortest end that no other has. An end such as `type` says too little alone."""

    def shortest(key: str) -> str:
        parts = key.split(".")
        vague = parts[-1] in ("type", "id") or parts[-1].isdecimal()
        ends = (".".join(parts[-count:]) for count in range(1 + vague, len(parts)))
        return next(
            (end for end in ends if sum(f".{other}".endswith(f".{end}") for other in keys) == 1),
            key,
        )

    return list(map(shortest, keys))


def text_of(value: Any) -> str:
    """On one line, as in YAML."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {text_of(child)}" for key, child in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(text_of, value))}]"
    return value if isinstance(value, str) and value.isprintable() and value else json.dumps(value)


def label(values: Mapping[str, Any]) -> str:
    pairs = zip(short_keys(list(values)), values.values(), strict=True)
    return ", ".join(f"{key}={text_of(value)}" for key, value in pairs) or "base"


def _folder_name(values: Mapping[str, Any]) -> str:
    """The label, if every file system can hold it and tell it from others. Otherwise part of it and a hash."""
    name = label(dict(sorted(values.items()))).replace(
        ", ", ","
    )  # Sorted, so that the flags' order is free.
    safe = re.sub(r"[^a-z0-9_.,=+-]+", "_", name.lower())[:LONGEST_NAME].strip(".")
    return (
        name if safe == name else f"{safe}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:8]}"
    )


def _data(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {key: _data(child) for key, child in node.value.items()}
    return [_data(child) for child in node.value] if isinstance(node.value, list) else node.value


def _plain(value: Any) -> Any:
    """As strict JSON can hold it, with one spelling for each number."""
    if isinstance(value, dict):
        return {str(key): _plain(child) for key, child in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    if not isinstance(read := read_scalar(value), float):
        return read
    return (
        str(value)
        if not math.isfinite(read)
        else int(read)
        if read.is_integer() and abs(read) < 1e15
        else read
    )


def _check_behaviors(base: RunConfig, grid: Mapping[str, Any]) -> None:
    """A misspelt name would add a behavior that no env has, and every setting would train alike."""
    for key in grid:
        known = any(f"{key}.".startswith(f"behaviors.{name}.") for name in base.behaviors)
        if key.startswith("behaviors.") and base.behaviors and not known:
            raise InputError(
                f"--grid {key}: the config has no such behavior. It has: {', '.join(base.behaviors)}."
            )


def _check_config(config: RunConfig, registry: Registry) -> None:
    if config.environment is None and config.needs_environment:
        registry.get("environment", "unity")
    if "jsonl" not in (writer.type for writer in config.stats_writers):
        raise TrainerConfigError(
            "stats_writers: a sweep reads its scores from metrics.jsonl. Add jsonl."
        )
    if config.checkpoint_settings.inference:
        raise TrainerConfigError(
            "checkpoint_settings.inference: such a trial would never end. Remove it."
        )
    if config.checkpoint_settings.force:
        logger.warning(
            "checkpoint_settings.force has no effect on a sweep. To start over, delete its folder."
        )


def _warn_if_overridden(grid: Mapping[str, Any], configs: Sequence[RunConfig]) -> None:
    bare = [attrs.evolve(config, default_settings=None) for config in configs if config.behaviors]
    if any(key.startswith("default_settings") for key in grid) and any(
        bare.count(each) > 1 for each in bare
    ):
        logger.warning(
            "Some settings differ only in default_settings that every listed behavior overrides."
        )


@contextlib.contextmanager
def _each_warning_once() -> Iterator[None]:
    seen: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in seen
        seen.add(record.getMessage())
        return new

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)
