"""Which run a stored `configuration.yaml` means, once its folder has been copied or moved."""

import os
from pathlib import Path

import attrs

from sparring.config.parsing.nodes import Node
from sparring.config.settings.run import CheckpointSettings
from sparring.errors import TrainerConfigError

CONFIGURATION = "configuration.yaml"
STATE_FOLDER = "run_state"


def is_run(folder: Path) -> bool:
    """Whether a folder holds a run.

    `--force` deletes what passes this test, so a file called configuration.yaml is not enough.
    """
    has_logs = (folder / CONFIGURATION).is_file() and (folder / "metrics.jsonl").is_file()
    return has_logs or (folder / STATE_FOLDER).is_dir()


def place_run(settings: CheckpointSettings, section: Node, file: Path) -> CheckpointSettings:
    """Have a run's own config resume the run that it lies in, whatever place is written in it.

    Args:
        settings: What was read from `section`.
        section: The config's `checkpoint_settings`. A place that the caller has given wins.
        file: The config's file.

    Raises:
        TrainerConfigError: `force` would replace the run that this one was copied from.
    """
    own = file.parent
    if file.name != CONFIGURATION or not (settings.resume or settings.force) or not is_run(own):
        return settings
    # Only a value that was written in a file has a folder.
    is_as_stored = all(section.get(key).folder for key in ("run_id", "results_dir"))
    written = settings.results_dir / settings.run_id
    if not is_as_stored or written.resolve() == own.resolve():
        return settings

    if settings.resume:
        # Unlike `resolve`, this follows no links, so the run keeps the name that it was given.
        named = own if own.name not in ("", "..") else Path(os.path.abspath(own))  # noqa: PTH100
        return attrs.evolve(settings, results_dir=named.parent, run_id=named.name)
    if is_run(written):
        raise TrainerConfigError(
            f"{file} was written for the run {written}, so --force could mean either run. "
            "Name the one to replace with --run-id."
        )
    return settings
