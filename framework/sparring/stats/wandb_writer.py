"""Weights & Biases."""

import sys
from pathlib import Path
from typing import Any

from sparring.builtin.writers import WandbSettings
from sparring.importing import require
from sparring.stats.trackers import TrackerWriter
from sparring.stats.writer import Summary, WriterContext

STEP = "global_step"  # W&B's own step may only rise, which several trainers' do not.


class WandbWriter(TrackerWriter):
    """Logs to the W&B run that the program has begun, or else to one of its own."""

    title = "Weights & Biases"

    def __init__(self, settings: WandbSettings, context: WriterContext) -> None:
        super().__init__(context)
        self._wandb = require("wandb", "The stats writer wandb", "sparring[wandb]")
        self._settings = settings
        self._run: Any = None
        self._owns_run = False
        self._known_tags: set[str] = set()

    def _open(self, run_id: str | None, folder: Path, config: dict[str, Any]) -> str:
        settings = self._settings
        self._owns_run = self._wandb.run is None
        self._run = self._wandb.run or self._wandb.init(
            id=run_id,
            resume="allow" if run_id else None,
            project=settings.project,
            entity=settings.entity,
            name=settings.name or config["checkpoint_settings"]["run_id"],
            group=settings.group,
            tags=settings.tags or None,
            mode=settings.mode,
            dir=folder / "run_logs",
            # Its capture of the console would break the live table.
            settings=self._wandb.Settings(console="off"),
        )
        self._run.config.update(config, allow_val_change=True)
        return self._run.id

    def _log(self, summary: Summary, prefix: str) -> None:
        row: dict[str, Any] = {prefix + tag: value for tag, value in summary.values.items()}
        for tag in row.keys() - self._known_tags:
            self._run.define_metric(tag.replace("*", "_"), step_metric=prefix + STEP)
        self._known_tags.update(row)
        self._run.log({**row, prefix + STEP: summary.step})

    def _finish(self) -> None:
        if self._owns_run:
            self._run.finish(exit_code=0 if sys.exception() is None else 1)
