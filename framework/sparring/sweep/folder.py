"""A sweep's folder: what was asked for, which trials have ended, and each setting's config."""

import json
from collections.abc import Iterator
from pathlib import Path

import attrs
import cattrs

from sparring.config import Choice, RunConfig, to_plain
from sparring.config.loading import structure
from sparring.config.parsing.nodes import from_data
from sparring.config.parsing.reader import read_file
from sparring.errors import CheckpointError
from sparring.registry import Registry
from sparring.report.runs import METRICS, flattened
from sparring.sweep.grid import Setting
from sparring.sweep.labels import label
from sparring.sweep.trial import has_checkpoint

VERSION = 1  # Of the folder's layout and of the record.
RECORD = "sweep.json"
CONFIG = "config.yaml"
JOURNAL = "optuna.log"  # Only a search has it.
# What a trial learns depends on the keys that start with these. The others, such as where it runs
# and what it logs, may change from one start to the next.
FIXED_KEY_PREFIXES = (
    "environment",  # This also covers environment_parameters.
    "default_settings",
    "behaviors",
    "env_settings.env_path",
    "env_settings.env_args",
    "env_settings.num_",
    "checkpoint_settings.initialize_",
)
MOST_CHANGES_SHOWN = 5


@attrs.define(kw_only=True)
class SweepRecord:
    """The contents of sweep.json, which stores them under the names of these fields.

    Attributes:
        settings: The settings of the latest command.
        seeds: The seeds of the latest command.
        metric: The tag that `--metric` named, if any.
        outcomes: For each trial that has ended, None if it finished, or else why it failed. Trials
            that the latest command left out keep their entries.
        pruned: The names of the settings that a search has given up.
    """

    settings: list[Setting]
    seeds: list[int]
    metric: str | None
    outcomes: dict[str, str | None] = attrs.Factory(dict)
    pruned: list[str] = attrs.Factory(list)

    def trials(self) -> Iterator[tuple[str, Setting, int]]:
        """Yield each trial's name, setting and seed.

        They come seed by seed, so that a sweep that is cut short has something on every setting.
        """
        for seed in self.seeds:
            for setting in self.settings:
                yield f"{setting.name}/seed-{seed}", setting, seed

    def status(self, folder: Path, trial: str) -> str:
        """Return "pruned", "failed", "finished", or "unfinished", as a deleted trial is again."""
        if trial.partition("/")[0] in self.pruned:
            return "pruned"
        if self.outcomes.get(trial):
            return "failed"
        if trial in self.outcomes and (folder / trial / METRICS).is_file():
            return "finished"
        return "unfinished"

    def to_json(self) -> str:
        """The text of sweep.json."""
        return json.dumps({"version": VERSION, **attrs.asdict(self)}, indent=2)


def read_record(folder: Path) -> SweepRecord:
    """Read a sweep's sweep.json.

    Raises:
        CheckpointError: The file is damaged, or in a newer format.
    """
    path = folder / RECORD
    try:
        data = json.loads(path.read_bytes())
        if data["version"] > VERSION:
            raise CheckpointError(
                f"{path} has format version {data['version']}, and this Sparring reads up to "
                f"version {VERSION}. Upgrade Sparring to open it."
            )
        return cattrs.structure(data, SweepRecord)
    except (ValueError, KeyError, TypeError, RecursionError, cattrs.BaseValidationError) as error:
        raise CheckpointError(
            f"{path} is damaged. Delete it and run the sweep again: "
            "the trials go on from their checkpoints."
        ) from error


def is_sweep(folder: Path) -> bool:
    """Whether the folder holds a sweep, even one whose record was deleted."""
    if (folder / RECORD).is_file():
        return True
    return any(folder.glob(f"*/{CONFIG}")) and any(folder.glob("*/seed-*.log"))


def refuse_changed_config(
    folder: Path, setting: Setting, config: RunConfig, registry: Registry
) -> None:
    """Keep the seeds of a setting on one config, which may change until one of them has saved.

    Raises:
        CheckpointError: A trial has saved, and `config` would have it learn something else.
    """
    setting_folder = folder / setting.name
    stored_path = setting_folder / CONFIG
    if not stored_path.is_file():
        return
    if not any(has_checkpoint(trial) for trial in setting_folder.glob("seed-*")):
        return

    # Loading gives the keys that a later version added their defaults, as they have in `config`.
    stored, _ = structure(read_file(stored_path), RunConfig, registry)
    changes = _describe_changes(stored, config)
    if changes:
        shown = "; ".join(changes[:MOST_CHANGES_SHOWN])
        raise CheckpointError(
            f"{folder} has trials of {label(setting.values)} with another config: {shown}. "
            "Undo the change, choose another --run-id, "
            f"or delete {setting_folder} to train them again."
        )


def _describe_changes(stored: RunConfig, config: RunConfig) -> list[str]:
    """One phrase for each changed key on which a trial's learning depends."""
    old = flattened(from_data(to_plain(stored), "config"))
    new = flattened(from_data(to_plain(config), "config"))
    free_keys = _free_environment_keys(config.environment)

    changes = []
    for key in old | new:
        is_fixed = key.startswith(FIXED_KEY_PREFIXES) and key not in free_keys
        if is_fixed and old.get(key) != new.get(key):
            was = old.get(key, "not set")
            now = new.get(key, "not set")
            changes.append(f"{key} was {was} and is now {now}")
    return changes


def _free_environment_keys(environment: Choice | None) -> list[str]:
    """The keys that the env's settings class marks as having no effect on what is learned."""
    if environment is None:
        return []
    fields = attrs.fields(type(environment.settings))
    return [f"environment.{field.alias}" for field in fields if field.metadata.get("free")]
