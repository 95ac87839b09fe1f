"""A sweep's folder: what was asked for, which trials have ended, and each setting's config."""

import json
from collections.abc import Iterator
from pathlib import Path

import attrs
import cattrs

from sparring.config import RunConfig, to_plain
from sparring.config.loading import structure
from sparring.config.parsing.nodes import from_data
from sparring.config.parsing.reader import read_file
from sparring.errors import CheckpointError
from sparring.registry import Registry
from sparring.report.runs import METRICS, flattened
from sparring.sweep.grid import Setting, label
from sparring.sweep.trial import has_save

VERSION = 1  # Of the folder's layout and of RECORD.
RECORD = "sweep.json"
CONFIG = "config.yaml"
# What a trial learns depends on these. Where it runs and what it logs may change from one start to the next.
FIXED_KEYS = (
    "environment",  # And environment_parameters.
    "default_settings",
    "behaviors",
    "env_settings.env_path",
    "env_settings.env_args",
    "env_settings.num_",
    "checkpoint_settings.initialize_",
)


@attrs.define(kw_only=True)
class Record:
    """The settings and seeds are those of the latest command. Trials that it left out keep their `outcomes`."""

    settings: list[Setting]
    seeds: list[int]
    metric: str | None
    outcomes: dict[str, str | None] = attrs.Factory(
        dict
    )  # By trial: None if it finished, else why it failed.

    def trials(self) -> Iterator[tuple[str, Setting, int]]:
        """Seed by seed, so that a sweep that is cut short has something on every setting."""
        for seed in self.seeds:
            for setting in self.settings:
                yield f"{setting.name}/seed-{seed}", setting, seed

    def status(self, folder: Path, trial: str) -> str:
        if self.outcomes.get(trial):
            return "failed"
        return (
            "finished"
            if trial in self.outcomes and (folder / trial / METRICS).is_file()
            else "unfinished"
        )

    def to_json(self) -> str:
        return json.dumps({"version": VERSION, **attrs.asdict(self)}, indent=2)


def read_record(folder: Path) -> Record:
    path = folder / RECORD
    try:
        data = json.loads(path.read_bytes())
        if data["version"] > VERSION:
            raise CheckpointError(
                f"{path} has format version {data['version']}, and this Sparring reads up to version {VERSION}. "
                "Upgrade Sparring to open it."
            )
        return cattrs.structure(data, Record)
    except (ValueError, KeyError, TypeError, RecursionError, cattrs.BaseValidationError) as error:
        raise CheckpointError(
            f"{path} is damaged. Delete it and run the sweep again: the trials go on from their checkpoints."
        ) from error


def is_sweep(folder: Path) -> bool:
    """Also one whose record was deleted."""
    return (folder / RECORD).is_file() or (
        any(folder.glob(f"*/{CONFIG}")) and any(folder.glob("*/seed-*.log"))
    )


def refuse_changed_config(
    folder: Path, setting: Setting, config: RunConfig, registry: Registry
) -> None:
    """The seeds of a setting must be trials of one config. It may change as long as none of them has saved."""
    own = folder / setting.name
    if not (own / CONFIG).is_file() or not any(map(has_save, own.glob("seed-*"))):
        return
    # Read again, so that keys which a later version added have their defaults on both sides.
    stored, _ = structure(read_file(own / CONFIG), RunConfig, registry)
    old, new = (flattened(from_data(to_plain(each), "config")) for each in (stored, config))
    env_fields = attrs.fields(type(config.environment.settings)) if config.environment else ()
    free = [f"environment.{field.alias}" for field in env_fields if field.metadata.get("free")]
    if changes := [
        f"{key} was {old.get(key, 'not set')} and is now {new.get(key, 'not set')}"
        for key in old | new
        if key.startswith(FIXED_KEYS) and key not in free and old.get(key) != new.get(key)
    ]:
        raise CheckpointError(
            f"{folder} has trials of {label(setting.values)} with another config: {'; '.join(changes[:5])}. "
            f"Undo the change, choose another --run-id, or delete {own} to train them again."
        )
