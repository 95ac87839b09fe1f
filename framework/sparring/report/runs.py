"""What a run folder has to show. Nothing here needs the run's env or plugins, and only self-play needs torch."""

import json
import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import attrs

from sparring.config.parsing.nodes import Node
from sparring.config.parsing.reader import decode, read_file
from sparring.errors import CheckpointError, InputError, TrainerConfigError

if TYPE_CHECKING:
    from sparring.selfplay import Standings

logger = logging.getLogger("sparring")

METRICS = "metrics.jsonl"
CONFIGURATION = "configuration.yaml"
METRICS_VERSION = 1
LARGEST = 1e100  # Beyond this, a value counts as infinite: an axis could not be scaled to it.

Curve: TypeAlias = dict[int, float]  # By step. NaN where the value was not finite.


@attrs.define
class RunLog:
    name: str
    curves: dict[str, dict[str, Curve]] = attrs.Factory(
        lambda: defaultdict(dict)
    )  # By tag, then by trainer.
    steps: dict[str, int] = attrs.Factory(dict)  # By trainer: the last that were logged.
    configuration: str = ""
    settings: dict[str, str] = attrs.Factory(dict)  # By dotted key.
    standings: "Standings | None" = None
    ahead_of_standings: bool = (
        False  # The log goes on beyond the checkpoint that holds the standings.
    )
    notes: list[str] = attrs.Factory(list)

    @property
    def game(self) -> str:
        return ":".join(
            self.settings[key]
            for key in ("environment.type", "environment.id")
            if key in self.settings
        )

    def setting(self, trainer: str, key: str) -> str | None:
        behavior = trainer.partition("-exploiter-")[0]
        return self.settings.get(f"behaviors.{behavior}.{key}") or self.settings.get(
            f"default_settings.{key}"
        )

    def note(self, text: str) -> None:
        logger.warning("%s: %s", self.name, text)
        self.notes.append(text)


def read_runs(folders: Sequence[Path]) -> list[RunLog]:
    """Each is called by its folder's name, or as it was typed where two folders have one name."""
    unique = {folder.resolve(): folder for folder in folders}
    names = [path.name for path in unique]
    return [
        _read_run(typed, path.name if names.count(path.name) == 1 else str(typed))
        for path, typed in unique.items()
    ]


def _read_run(folder: Path, name: str) -> RunLog:
    if not _is_run(folder):
        inside = (
            sorted(str(each) for each in folder.iterdir() if _is_run(each))
            if folder.is_dir()
            else []
        )
        hint = (
            f"Give the runs in it, such as {inside[0]}."
            if inside
            else "Give a folder that `sparring train` wrote."
        )
        raise InputError(
            f"{folder} {'is not a run folder' if folder.exists() else 'does not exist'}. {hint}"
        )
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
            f"There are no learning curves: {METRICS} has no rows yet, or `stats_writers` lacks jsonl."
        )
    if not run.settings or any(".self_play." in key for key in run.settings):
        _read_standings(folder, run)
    return run


def _is_run(folder: Path) -> bool:
    return (folder / METRICS).is_file() or (folder / "run_state").is_dir()


def flattened(node: Node, key: str = "") -> dict[str, str]:
    if not isinstance(node.value, dict):
        return {} if node.value is None else {key: _one_line(node)}
    parts = (
        flattened(child, f"{key}.{name}" if key else str(name))
        for name, child in node.value.items()
    )
    return {dotted: text for part in parts for dotted, text in part.items()}


def _one_line(node: Node) -> str:
    if isinstance(node.value, dict):
        return (
            "{"
            + ", ".join(f"{name}: {_one_line(child)}" for name, child in node.value.items())
            + "}"
        )
    return (
        f"[{', '.join(map(_one_line, node.value))}]"
        if isinstance(node.value, list)
        else str(node.value)
    )


def read_metrics(path: Path, run: RunLog) -> None:
    data = path.read_bytes()
    skipped = []
    lines = (
        data.decode(json.detect_encoding(data), "replace")
        .replace("\r\n", "\n")
        .replace("\r", "\n")
        .split("\n")
    )
    for number, line in enumerate(lines, 1):
        row = _parsed(line)
        if _is_number(version := row.pop("version", None)) and version > METRICS_VERSION:
            raise InputError(
                f"{path}:{number}: this row has format version {version:g}, and this Sparring reads up to version "
                f"{METRICS_VERSION}. Upgrade Sparring to open it."
            )
        trainer = row.pop("trainer", None)
        step = row.pop("step", None)
        if not (isinstance(trainer, str) and _is_number(step)):
            if line.strip() and number < len(
                lines
            ):  # A last line without its end is being written, or was cut off.
                skipped.append(number)
            continue
        run.steps[trainer] = max(int(step), run.steps.get(trainer, 0))
        for tag, value in row.items():
            run.curves[tag].setdefault(trainer, {})[int(step)] = (
                value if _is_number(value) else float("nan")
            )
    if skipped:
        more = f", and {len(skipped) - 1} more" if len(skipped) > 1 else ""
        run.note(
            f"Line {skipped[0]} of {METRICS} is not a row of statistics. It is left out{more}."
        )


def _parsed(line: str) -> dict[str, Any]:
    try:
        row = json.loads(line, parse_int=float)
    except (ValueError, RecursionError):
        return {}
    return row if isinstance(row, dict) else {}


def _is_number(value: Any) -> bool:
    return isinstance(value, float) and abs(value) < LARGEST


def _read_standings(folder: Path, run: RunLog) -> None:
    from sparring.selfplay import read_standings
    from sparring.storage.layout import numbered_files, trainer_names

    try:
        run.standings = read_standings(folder)
    except CheckpointError as error:
        run.note(f"The table of games is left out. {error}")
    saved = {
        name: max(numbered_files(folder / name, name), default=0) for name in trainer_names(folder)
    }
    run.ahead_of_standings = any(steps > saved.get(name, 0) for name, steps in run.steps.items())
