"""What the writers for experiment trackers share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from sparring.errors import SparringError
from sparring.specs import State
from sparring.stats.writer import StatsWriter, Status, Summary, WriterContext


class TrackerWriter(StatsWriter, ABC):
    """Logs to one of a tracker's runs, which it opens in the first round and rejoins on resume.

    A tracker cannot take rows back, so those between a crash and the save before it come twice.
    """

    title: str  # The tracker's name, for messages.

    def __init__(self, context: WriterContext) -> None:
        self._context = context
        self._run_id: str | None = None
        self._is_open = False
        self._has_several_trainers = False

    @abstractmethod
    def _open(self, run_id: str | None, folder: Path, config: dict[str, Any]) -> str:
        """Join the tracker's run of that id, or with None begin one. Return its id."""

    @abstractmethod
    def _log(self, summary: Summary, prefix: str) -> None:
        """Log the summary's values, with `prefix` before each tag."""

    @abstractmethod
    def _finish(self) -> None:
        """End the tracker's run, if this writer began or rejoined it."""

    def show(self, statuses: Sequence[Status]) -> None:
        self._has_several_trainers = len(statuses) > 1
        folder = self._context.folder
        if self._is_open or folder is None:
            return
        config = yaml.safe_load(self._context.configuration_text)
        try:
            self._run_id = self._open(self._run_id, folder, config)
        except Exception as error:
            raise SparringError(
                f"stats_writers: {self.title} cannot begin its run. {type(error).__name__}: {error}"
            ) from error
        self._is_open = True

    def write(self, summary: Summary) -> None:
        if self._is_open:
            self._log(summary, f"{summary.trainer}/" if self._has_several_trainers else "")

    def state_dict(self) -> State:
        return {"run_id": self._run_id}

    def load_state_dict(self, state: State | None) -> None:
        self._run_id = state["run_id"] if state else None

    def close(self) -> None:
        if self._is_open:
            self._finish()
