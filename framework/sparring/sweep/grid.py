"""From `--grid` flags to checked configs."""

import contextlib
import itertools
import logging
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import attrs

from sparring.config import RunConfig, load_config, require_files
from sparring.config.parsing.nodes import Node, read_scalar, shorten
from sparring.config.parsing.reader import read_text
from sparring.errors import InputError, TrainerConfigError
from sparring.registry import Registry
from sparring.sweep.labels import folder_name, label

logger = logging.getLogger("sparring")

MOST_SETTINGS = 1000
# The keys that cannot be varied, each with the advice that its error gives.
RESERVED_KEYS = {
    "env_settings.seed": "Use --seeds.",
    "checkpoint_settings.run_id": "The sweep sets it.",
    "checkpoint_settings.results_dir": "The sweep sets it.",
    "checkpoint_settings.resume": "The sweep sets it.",
    "checkpoint_settings.force": "The sweep sets it.",
}


@attrs.frozen
class Setting:
    """One point of the grid.

    Attributes:
        name: The name of its folder.
        values: Its value for each dotted key of the grid.
    """

    name: str
    values: Mapping[str, Any]


def read_grid(flags: Sequence[str], option: str = "--grid") -> dict[str, list[Any]]:
    """Read flags of the form `KEY=VALUE,VALUE` into each key's values.

    Scalars stay as they were typed, since what they mean depends on the key.

    Raises:
        InputError: A flag is malformed, a key is repeated or reserved, or the grid is too large.
    """
    grid: dict[str, list[Any]] = {}
    for flag in flags:
        key, _, text = flag.partition("=")
        key = key.strip()
        where = f"{option} {shorten(key, 80)}"
        values = _unwrap(read_text(f"[{text.strip()}]", where))
        if not (key and isinstance(values, list) and values):
            raise InputError(
                f"{where}: expected KEY=VALUE,VALUE, as in behaviors.NAME.time_horizon=64,256."
            )
        if key in grid:
            raise InputError(
                f"{where} is given twice. Give all of its values once, with commas between them."
            )
        if key in RESERVED_KEYS:
            raise InputError(f"{where}: this key cannot be varied. {RESERVED_KEYS[key]}")

        typed_in_brackets = len(values) == 1 and isinstance(values[0], list) and values[0]
        grid[key] = values[0] if typed_in_brackets else values

    count = math.prod(len(values) for values in grid.values())
    if count > MOST_SETTINGS:
        longest = max(grid, key=lambda key: len(grid[key]))
        raise InputError(
            f"The grid has {count:,} settings, and {MOST_SETTINGS:,} is the most. "
            f"Give fewer values, such as of {longest}, which has {len(grid[longest]):,}."
        )
    return grid


def expand_grid(
    source: str,
    overrides: Sequence[Any],
    grid: Mapping[str, Sequence[Any]],
    registry: Registry,
    option: str = "--grid",
) -> list[tuple[Setting, RunConfig]]:
    """Load and check the config of every combination, so that no fault shows in mid-sweep.

    Args:
        source: The path of the YAML file.
        overrides: What applies to every setting, as `load_config` takes it.
        grid: Each dotted key's values.
        registry: The installed components.
        option: The flag that errors blame.

    Returns:
        Each setting with its config.

    Raises:
        InputError: A combination is not valid, or two give the same config.
    """
    points: list[tuple[Setting, RunConfig]] = []
    with each_warning_once():
        base = load_config(source, registry, overrides)
        _check_behavior_names(grid, base.behaviors, option)

        for combination in itertools.product(*grid.values()):
            as_typed = dict(zip(grid, combination, strict=True))
            values = {key: normalized(value) for key, value in as_typed.items()}
            try:
                config = load_setting(source, overrides, as_typed, registry, option)
            except TrainerConfigError as error:
                if not grid:
                    raise
                raise TrainerConfigError(
                    f"{error}\nThat is with {label(values)}. Nothing was trained."
                ) from error

            setting = Setting(folder_name(values), values)
            _refuse_duplicate(setting, config, points, option)
            points.append((setting, config))

    _warn_if_defaults_are_overridden(grid, [config for _, config in points])
    return points


def load_setting(
    source: str,
    overrides: Sequence[Any],
    values: Mapping[str, Any],
    registry: Registry,
    option: str,
) -> RunConfig:
    """The config with these values by key, or a `TrainerConfigError` that blames `option`."""
    config = load_config(source, registry, [*overrides, (option, values)])
    require_files(config)
    _check_can_sweep(config, registry)
    return config


def _unwrap(node: Node) -> Any:
    """The data of a parsed node, without the places in the text."""
    if isinstance(node.value, dict):
        return {key: _unwrap(child) for key, child in node.value.items()}
    if isinstance(node.value, list):
        return [_unwrap(child) for child in node.value]
    return node.value


def normalized(value: Any) -> Any:
    """A typed value as strict JSON can hold it, with one spelling for each number."""
    if isinstance(value, dict):
        return {str(key): normalized(child) for key, child in value.items()}
    if isinstance(value, list):
        return [normalized(child) for child in value]

    scalar = read_scalar(value)
    if not isinstance(scalar, float):
        return scalar
    if not math.isfinite(scalar):
        return str(value)
    if scalar.is_integer() and abs(scalar) < 1e15:
        return int(scalar)
    return scalar


def _check_behavior_names(grid: Mapping[str, Any], behaviors: Collection[str], option: str) -> None:
    """A misspelt name would add a behavior that no env has, and every setting would train alike."""
    if not behaviors:
        return
    prefixes = tuple(f"behaviors.{name}." for name in behaviors)
    for key in grid:
        if key.startswith("behaviors.") and not f"{key}.".startswith(prefixes):
            raise InputError(
                f"{option} {key}: the config has no such behavior. It has: {', '.join(behaviors)}."
            )


def _check_can_sweep(config: RunConfig, registry: Registry) -> None:
    """Refuse a valid config whose trials could not start, end or be scored."""
    if config.environment is None and config.needs_environment:
        # Such a config trains on Unity. This raises if the plugin for that is not installed.
        registry.get("environment", "unity")
    if not any(writer.type == "jsonl" for writer in config.stats_writers):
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


def _refuse_duplicate(
    setting: Setting, config: RunConfig, earlier: Sequence[tuple[Setting, RunConfig]], option: str
) -> None:
    for other, other_config in earlier:
        if config == other_config or setting.name == other.name:
            raise InputError(
                f"{option}: {label(other.values)} and {label(setting.values)} give the same "
                "config. Check the key's spelling, and give each value once."
            )


def _warn_if_defaults_are_overridden(grid: Mapping[str, Any], configs: Sequence[RunConfig]) -> None:
    if not any(key.startswith("default_settings") for key in grid):
        return
    # The defaults are merged into each listed behavior. If two configs are equal but for the
    # section itself, its change has reached none of them.
    without_defaults = [
        attrs.evolve(config, default_settings=None) for config in configs if config.behaviors
    ]
    if any(without_defaults.count(config) > 1 for config in without_defaults):
        logger.warning(
            "Some settings differ only in default_settings that every listed behavior overrides."
        )


@contextlib.contextmanager
def each_warning_once() -> Iterator[None]:
    """Drop repeated log messages, since the same file is loaded once for each setting."""
    seen: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        message = record.getMessage()
        if message in seen:
            return False
        seen.add(message)
        return True

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)
