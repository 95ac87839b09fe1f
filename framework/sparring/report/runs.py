"""What a run folder has to show.

Nothing here needs the run's env or its plugins, and only a self-play run needs torch.
"""

import json
import logging
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import attrs

from sparring.config.parsing.nodes import Node
from sparring.config.parsing.reader import decode, read_file
from sparring.errors import CheckpointError, InputError, TrainerConfigError
from sparring.report.exploit import ExploitRecord, read_exploit_record

if TYPE_CHECKING:
    from sparring.selfplay import Standings

logger = logging.getLogger("sparring")

METRICS = "metrics.jsonl"
CONFIGURATION = "configuration.yaml"
METRICS_VERSION = 1
MAX_VALUE = 1e100  # Beyond this, a value counts as infinite: an axis could not be scaled to it.

Curve: TypeAlias = dict[int, float]  # By step. NaN where the value was not finite.


@attrs.define
class RunLog:
    """All that could be read from one run's folder.

    Attributes:
        name: What the page calls the run.
        curves: The logged statistics, by tag and then by trainer.
        steps: For each trainer, the last step that was logged.
        configuration: The text of the stored config.
        settings: The config's values as text, by dotted key.
        standings: What self-play has measured, as of the newest checkpoint.
        ahead_of_standings: Whether the log goes on beyond that checkpoint.
        exploit: What `sparring exploit` last found.
        notes: What had to be left out, and why.
    """

    name: str
    curves: dict[str, dict[str, Curve]] = attrs.Factory(lambda: defaultdict(dict))
    steps: dict[str, int] = attrs.Factory(dict)
    configuration: str = ""
    settings: dict[str, str] = attrs.Factory(dict)
    standings: "Standings | None" = None
    ahead_of_standings: bool = False
    exploit: ExploitRecord | None = None
    notes: list[str] = attrs.Factory(list)

    @property
    def game(self) -> str:
        """The env, as `TYPE:ID`."""
        keys = ("environment.type", "environment.id")
        return ":".join(self.settings[key] for key in keys if key in self.settings)

    def setting(self, trainer: str, key: str) -> str | None:
        """One of a trainer's settings. An exploiter has those of its behavior."""
        behavior = trainer.partition("-exploiter-")[0]
        own = self.settings.get(f"behaviors.{behavior}.{key}")
        return own or self.settings.get(f"default_settings.{key}")

    def note(self, text: str) -> None:
        """Log a warning, and keep it for the page."""
        logger.warning("%s: %s", self.name, text)
        self.notes.append(text)


def read_runs(folders: Sequence[Path]) -> list[RunLog]:
    """Read each run once, however often it is given.

    A run is called by its folder's name, or as it was typed where two folders have one name.

    Raises:
        InputError: A folder is not a run, or its statistics have a newer format.
    """
    typed_by_path = {folder.resolve(): folder for folder in folders}
    names = [path.name for path in typed_by_path]
    runs = []
    for path, typed in typed_by_path.items():
        name = path.name if names.count(path.name) == 1 else str(typed)
        runs.append(_read_run(typed, name))
    return runs


def _read_run(folder: Path, name: str) -> RunLog:
    if not _is_run(folder):
        raise InputError(_why_not_a_run(folder))
    run = RunLog(name)

    try:
        run.settings = flattened(read_file(folder / CONFIGURATION))
        run.configuration = decode((folder / CONFIGURATION).read_bytes(), folder)
    except TrainerConfigError as error:
        run.note(f"The config is left out. {error}")

    if (folder / METRICS).is_file():
        read_metrics(folder / METRICS, run)
    if not run.steps:
        run.note(
            f"There are no learning curves: {METRICS} has no rows yet, or `stats_writers` lacks "
            "jsonl."
        )

    may_have_self_play = not run.settings or any(".self_play." in key for key in run.settings)
    if may_have_self_play:
        _read_standings(folder, run)
    try:
        run.exploit = read_exploit_record(folder)
    except InputError as error:
        run.note(f"The best response is left out. {error}")
    return run


def _is_run(folder: Path) -> bool:
    return (folder / METRICS).is_file() or (folder / "run_state").is_dir()


def _why_not_a_run(folder: Path) -> str:
    problem = "is not a run folder" if folder.exists() else "does not exist"
    children = folder.iterdir() if folder.is_dir() else ()
    runs_inside = [str(child) for child in children if _is_run(child)]
    if runs_inside:
        return f"{folder} {problem}. Give the runs in it, such as {min(runs_inside)}."
    return f"{folder} {problem}. Give a folder that `sparring train` wrote."


# The config.


def flattened(node: Node, key: str = "") -> dict[str, str]:
    """The values under `node` as text, by dotted key. Null values are left out."""
    if node.value is None:
        return {}
    if not isinstance(node.value, dict):
        return {key: _one_line(node)}

    values: dict[str, str] = {}
    for name, child in node.value.items():
        child_key = f"{key}.{name}" if key else str(name)
        values |= flattened(child, child_key)
    return values


def _one_line(node: Node) -> str:
    if isinstance(node.value, dict):
        items = [f"{name}: {_one_line(child)}" for name, child in node.value.items()]
        return "{" + ", ".join(items) + "}"
    if isinstance(node.value, list):
        items = [_one_line(child) for child in node.value]
        return "[" + ", ".join(items) + "]"
    return str(node.value)


# The statistics.


def read_metrics(path: Path, run: RunLog) -> None:
    """Add the rows of a `metrics.jsonl` to `run`. A damaged line is left out, with a note.

    Raises:
        InputError: A row has a newer format than this version can read.
    """
    lines = _read_lines(path)
    damaged = []
    for number, line in enumerate(lines, 1):
        row = _parse_row(line)
        version = row.pop("version", None)
        if _is_number(version) and version > METRICS_VERSION:
            raise InputError(
                f"{path}:{number}: this row has format version {version:g}, and this Sparring "
                f"reads up to version {METRICS_VERSION}. Upgrade Sparring to open it."
            )

        trainer = row.pop("trainer", None)
        step = row.pop("step", None)
        if isinstance(trainer, str) and _is_number(step):
            _add_values(run, trainer, int(step), row)
        elif line.strip() and number < len(lines):
            # A last line without its end needs no note: it is being written, or was cut off.
            damaged.append(number)

    if damaged:
        more = f", and {len(damaged) - 1} more" if len(damaged) > 1 else ""
        run.note(
            f"Line {damaged[0]} of {METRICS} is not a row of statistics. It is left out{more}."
        )


def _read_lines(path: Path) -> list[str]:
    """The file's lines. The last is whatever follows the last line end, and so is usually empty."""
    data = path.read_bytes()
    text = data.decode(json.detect_encoding(data), "replace")
    return re.split(r"\r\n|\r|\n", text)


def _parse_row(line: str) -> dict[str, Any]:
    """The line's JSON object, with every number as a float. It is empty if there is none."""
    try:
        row = json.loads(line, parse_int=float)
    except (ValueError, RecursionError):
        return {}
    return row if isinstance(row, dict) else {}


def _add_values(run: RunLog, trainer: str, step: int, values: dict[str, Any]) -> None:
    run.steps[trainer] = max(step, run.steps.get(trainer, 0))
    for tag, value in values.items():
        curve = run.curves[tag].setdefault(trainer, {})
        curve[step] = value if _is_number(value) else math.nan


def _is_number(value: Any) -> bool:
    return isinstance(value, float) and abs(value) < MAX_VALUE


# The standings of self-play.


def _read_standings(folder: Path, run: RunLog) -> None:
    # These imports load torch, which the report of any other run does without.
    from sparring.selfplay import read_standings
    from sparring.storage.layout import numbered_files, trainer_names

    try:
        run.standings = read_standings(folder)
    except CheckpointError as error:
        run.note(f"The table of games is left out. {error}")

    saved_steps = {
        name: max(numbered_files(folder / name, name), default=0) for name in trainer_names(folder)
    }
    run.ahead_of_standings = any(
        steps > saved_steps.get(name, 0) for name, steps in run.steps.items()
    )
