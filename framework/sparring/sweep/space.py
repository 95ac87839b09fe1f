"""From `--search` flags to the ranges and lists of values that a search draws from."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from sparring.config import RunConfig, to_plain
from sparring.config.parsing.nodes import read_number, shorten
from sparring.errors import InputError
from sparring.sweep.grid import read_grid

# As in 1..8 and log:1e-5..1e-2.
RANGE = re.compile(r"(?P<log>log:)?\s*(?P<low>[-+\d.][\w.+-]*?)\s*\.\.\s*(?P<high>[-+\d.][\w.+-]*)")


@attrs.frozen
class Range:
    """The numbers from `low` to `high`. They are whole if both of those are ints."""

    low: float
    high: float
    log: bool

    def __iter__(self) -> Any:
        """Its two ends, which are checked as the values of a list are."""
        return iter((self.low, self.high))


Space = Mapping[str, Range | list[Any]]


def read_space(flags: Sequence[str], config: RunConfig) -> Space:
    """Read flags of the form `KEY=LOW..HIGH`, `KEY=log:LOW..HIGH` and `KEY=VALUE,VALUE`.

    Raises:
        InputError: A flag is malformed, or a key is repeated or reserved.
    """
    space: dict[str, Range | list[Any]] = {}
    for flag in flags:
        ((key, values),) = read_grid([flag], "--search").items()
        where = f"--search {shorten(key, 80)}"
        if key in space:
            raise InputError(f"{where} is given twice.")
        if match := RANGE.fullmatch(flag.partition("=")[2].strip()):
            space[key] = _read_range(match, _value_at(to_plain(config), key), where)
        elif len(values) > 1:
            space[key] = values
        else:
            raise InputError(
                f"{where}: expected LOW..HIGH, log:LOW..HIGH, or values with commas between them. "
                "To fix one value, use --set."
            )
    return space


def suggest_values(trial: Any, space: Space) -> dict[str, Any]:
    """Have an Optuna trial choose a value for each key."""
    values = {}
    for key, options in space.items():
        if isinstance(options, list):
            # Optuna stores only scalars, and a value may be a list or a mapping.
            labels = [str(option) for option in options]
            values[key] = options[labels.index(trial.suggest_categorical(key, labels))]
        elif isinstance(options.low, int):
            values[key] = trial.suggest_int(key, options.low, options.high, log=options.log)
        else:
            drawn = trial.suggest_float(key, options.low, options.high, log=options.log)
            values[key] = _shortened(drawn, options)
    return values


def _read_range(match: re.Match[str], present: Any, where: str) -> Range:
    low = read_number(match["low"])
    high = read_number(match["high"])
    if low is None or high is None or not (math.isfinite(high - low) and low < high):
        raise InputError(f"{where}: expected two finite numbers, the lower first, as in 0.9..0.99.")
    log = bool(match["log"])
    if log and low <= 0:
        raise InputError(f"{where}: a range with log: must begin above 0.")

    # The key's type decides, so that 0..1 does not mean just 0 and 1. A free key goes by the flag.
    is_whole = isinstance(low, int) and isinstance(high, int)
    if isinstance(present, int | float):
        is_whole = isinstance(present, int) and low == int(low) and high == int(high)
    number = int if is_whole else float
    return Range(number(low), number(high), log)


def _value_at(section: Any, key: str) -> Any:
    """What a dotted key leads to in plain data, or None. A behavior's name may have dots itself."""
    if not isinstance(section, dict):
        return None
    for name, child in section.items():
        if key == name:
            return child
        if key.startswith(f"{name}."):
            return _value_at(child, key.removeprefix(f"{name}."))
    return None


def _shortened(value: float, limits: Range) -> float:
    """The value with few digits, so that the table shows what was trained."""
    scale = value if limits.log else limits.high - limits.low
    rounded = round(value, 2 - math.floor(math.log10(scale)))
    return min(limits.high, max(limits.low, rounded))
