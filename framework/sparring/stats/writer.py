"""What a stats writer is given, and what it may do."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from sparring.specs import State
from sparring.stats.histogram import Histogram


@attrs.frozen
class WriterContext:
    """What a writer's target is called with, after its settings.

    Attributes:
        folder: The run's folder, or None when nothing may be stored, as in inference.
        configuration_text: The run's resolved config, as YAML.
    """

    folder: Path | None
    configuration_text: str


@attrs.frozen(kw_only=True)
class Summary:
    """One trainer's statistics over one summary period, which lasts `summary_freq` steps.

    Attributes:
        trainer: The trainer's name.
        step: The trainer's step count at the end of the period.
        max_steps: The step count at which the trainer stops, or None if it has no limit.
        values: One number for each tag, usually the mean over the period. Tags that start with
            `Time/` depend on the clock.
        histograms: The distribution over the period, for the tags that have one: the episodes'
            rewards, and any statistic for which the env asks for a histogram.
    """

    trainer: str
    step: int
    max_steps: int | None
    values: Mapping[str, float]
    histograms: Mapping[str, Histogram]


@attrs.frozen(kw_only=True)
class Status:
    """Where one trainer stands at this moment, for a live display.

    Attributes:
        trainer: The trainer's name.
        step: The trainer's step count.
        max_steps: The step count at which the trainer stops, or None if it has no limit.
        speed: Steps per second, since this process started or resumed the trainer.
        values: The freshest number for each tag: a reading, or else the mean of the current
            period so far, or else the value in an earlier summary.
    """

    trainer: str
    step: int
    max_steps: int | None
    speed: float
    values: Mapping[str, float]


class StatsWriter:
    """Shows or stores a run's statistics. Subclass it, and override the methods that you need.

    Write nothing to disk in the constructor, since the run may yet be refused.
    """

    def write(self, summary: Summary) -> None:
        """Take a summary. This is called at the end of each trainer's summary period.

        Args:
            summary: One trainer's statistics over that period.
        """

    def show(self, statuses: Sequence[Status]) -> None:
        """Update a live display. This is called between rounds, at most a few times a second.

        Args:
            statuses: One for each trainer.
        """

    def state_dict(self) -> State:
        """Say how far the log has come.

        Returns:
            The position in the log, which is stored with each checkpoint.
        """
        return {}

    def load_state_dict(self, state: State | None) -> None:
        """Cut the log back to a checkpoint, so that a resumed run logs no step twice.

        Args:
            state: What `state_dict` returned at that checkpoint. None means an empty log.
        """

    def close(self) -> None:
        """Release what the writer holds. This is called once, however the run ends."""
