"""What a stats writer is given, and what it may do."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from sparring.specs import State
from sparring.stats.histogram import Histogram


@attrs.frozen
class WriterContext:
    """What a writer's target is called with, after its settings."""

    folder: Path | None  # The run's. None when nothing may be stored, as in inference.
    configuration_text: str


@attrs.frozen(kw_only=True)
class Summary:
    """One trainer's statistics over one summary period. Tags that start with `Time/` depend on the clock."""

    trainer: str
    step: int
    max_steps: int | None
    values: Mapping[str, float]
    histograms: Mapping[str, Histogram]


@attrs.frozen(kw_only=True)
class Status:
    """Where one trainer stands right now."""

    trainer: str
    step: int
    max_steps: int | None
    speed: float  # Steps per second since this process took the trainer up.
    values: Mapping[str, float]


class StatsWriter:
    """Override what you need. Write nothing to disk in the constructor: the run may yet be refused."""

    def write(self, summary: Summary) -> None:
        """Called at the end of each summary period."""

    def show(self, statuses: Sequence[Status]) -> None:
        """Called a few times a second, for a live display."""

    def state_dict(self) -> State:
        """How far the log has come. Stored with each checkpoint."""
        return {}

    def load_state_dict(self, state: State | None) -> None:
        """Cut the log back to where `state` was taken, or with None to nothing."""

    def close(self) -> None:
        """Called once, however the run ends."""
