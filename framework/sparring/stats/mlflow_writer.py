"""MLflow."""

import logging
import re
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sparring.builtin.writers import MLflowSettings
from sparring.importing import require
from sparring.stats.trackers import TrackerWriter
from sparring.stats.writer import Summary, WriterContext

logger = logging.getLogger("sparring")

LONGEST_KEY = 250  # In characters. These two are MLflow's limits.
LONGEST_VALUE = 6000


class MLflowWriter(TrackerWriter):
    """Logs to the MLflow run that the program has begun, or else to one of its own."""

    title = "MLflow"

    def __init__(self, settings: MLflowSettings, context: WriterContext) -> None:
        super().__init__(context)
        self._mlflow = require("mlflow", "The stats writer mlflow", "sparring[mlflow]")
        self._settings = settings
        self._owns_run = False
        self._unsent: list[Any] = []  # Metrics that the server has not taken yet.

    def _open(self, run_id: str | None, folder: Path, config: dict[str, Any]) -> str:
        active = self._mlflow.active_run()
        self._owns_run = active is None
        self._client = self._mlflow.MlflowClient(None if active else self._settings.tracking_uri)
        if active:
            run_id = active.info.run_id
        elif run_id and self._still_exists(run_id):
            self._client.update_run(run_id, status="RUNNING")
        else:
            name = self._settings.name or config["checkpoint_settings"]["run_id"]
            run_id = self._client.create_run(self._experiment_id(), run_name=name).info.run_id

        # MLflow lets no parameter change, so a resumed run shows those that it began with.
        logged = self._client.get_run(run_id).data.params
        parameters = {_key(key): str(value)[:LONGEST_VALUE] for key, value in _leaves(config)}
        new = [key for key in parameters if key not in logged]
        entries = [self._mlflow.entities.Param(key, parameters[key]) for key in new]
        self._client.log_batch(run_id, params=entries)
        return str(run_id)

    def _log(self, summary: Summary, prefix: str) -> None:
        was_failing = bool(self._unsent)
        now = round(1000 * time.time())
        for tag, value in summary.values.items():
            metric = self._mlflow.entities.Metric(_key(prefix + tag), value, now, summary.step)
            self._unsent.append(metric)
        try:
            self._client.log_batch(self._run_id, metrics=self._unsent)
        except self._mlflow.MlflowException as error:
            if not was_failing:  # A server that is away is no reason to end the run.
                logger.warning("MLflow took no metrics, so they are sent again later. %s", error)
        else:
            self._unsent = []

    def _finish(self) -> None:
        if self._unsent:
            logger.warning("MLflow never took the last %d values.", len(self._unsent))
        elif self._owns_run:
            status = "FINISHED" if sys.exception() is None else "FAILED"
            self._client.set_terminated(self._run_id, status)

    def _experiment_id(self) -> str:
        name = self._settings.experiment
        if self._client.get_experiment_by_name(name) is None:
            try:
                return self._client.create_experiment(name)
            except self._mlflow.MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":  # A sweep's trials may race.
                    raise
        return self._client.get_experiment_by_name(name).experiment_id

    def _still_exists(self, run_id: str) -> bool:
        """It does not if it was deleted, or if the run's folder has moved to another tracker."""
        try:
            return self._client.get_run(run_id).info.lifecycle_stage == "active"
        except self._mlflow.MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return False


def _key(name: str) -> str:
    """A name that MLflow takes. It allows few signs, and nothing that reads as a strange path."""
    parts = [re.sub(r"[^\w .-]", "_", part) for part in name[:LONGEST_KEY].split("/")]
    return "/".join(part if part.strip(".") else "_" for part in parts)


def _leaves(section: Mapping[str, Any], path: str = "") -> Iterator[tuple[str, Any]]:
    """The values that are set, by dotted key."""
    for key, value in section.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{path}{key}.")
        elif value is not None:
            yield f"{path}{key}", value
