"""Gathers each trainer's statistics into summaries and hands them to the writers."""

import contextlib
import copy
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import attrs
import numpy as np

from sparring.config import Choice
from sparring.errors import SparringError
from sparring.specs import State
from sparring.stats.histogram import Histogram
from sparring.stats.stopwatch import Stopwatch
from sparring.stats.writer import StatsWriter, Status, Summary, WriterContext
from sparring.storage.encoding import Encoder

HISTOGRAM_TAGS = ("Environment/Cumulative Reward", "Environment/Group Cumulative Reward")
SHOW_INTERVAL = 0.25  # Seconds between two updates of a live display.


class Reporter:
    """Collects a run's statistics. In every round, `add` what was measured and then `tick`.

    Args:
        writers: The config's `stats_writers`.
        folder: The run's folder, or None when nothing may be stored.
        configuration_text: The run's resolved config, as YAML.

    Attributes:
        stopwatch: Times the run's phases. Each summary includes its totals.
    """

    def __init__(
        self, writers: Sequence[Choice], folder: Path | None, configuration_text: str
    ) -> None:
        context = WriterContext(folder, configuration_text)
        self._writers: dict[str, StatsWriter] = {}
        for choice in writers:
            key = choice.type
            while key in self._writers:  # A type may be listed twice, with different settings.
                key += "+"
            self._writers[key] = choice.build(context)
        # This also keeps the states of writers that are switched off, so that their logs survive.
        self._writer_states: State = {}

        self._stats: dict[str, _TrainerStats] = {}
        self._progress: dict[str, _TrainerProgress] = {}
        self._start_time = time.perf_counter()
        self._last_shown = -math.inf
        self.stopwatch = Stopwatch()

    def register(self, name: str, steps: int, max_steps: int | None, summary_freq: int) -> None:
        """Announce a trainer that stands at `steps`, before or after `load_state_dict`."""
        start = _StepTime(steps, time.perf_counter())
        self._progress[name] = _TrainerProgress(
            steps, max_steps, summary_freq, start=start, period_start=start
        )
        self._stats.setdefault(name, _TrainerStats(steps))

    def add(
        self, name: str, values: Mapping[str, Any], aggregations: Mapping[str, str] | None = None
    ) -> None:
        """Count values toward the means of a trainer's current summary period.

        Args:
            name: The trainer's name.
            values: For each tag a number, a one-element tensor, or an array or sequence of which
                every element counts.
            aggregations: For a tag, `sum` or `latest` to get that instead of the mean, or
                `histogram` to get one as well.
        """
        stats = self._stats[name]
        for tag, value in values.items():
            aggregation = aggregations.get(tag) if aggregations else None
            stats.add(tag, value, aggregation)

    def tick(self, name: str, steps: int, readings: Mapping[str, Any]) -> Summary | None:
        """Note a trainer's progress, and write a summary if it passed a multiple of `summary_freq`.

        Args:
            name: The trainer's name.
            steps: Its step count.
            readings: Values that are logged as they stand and not averaged, such as a rating.

        Returns:
            The summary, if one was written.
        """
        stats = self._stats[name]
        progress = self._progress[name]
        progress.steps = int(steps)
        stats.readings = {tag: _to_float(value) for tag, value in readings.items()}

        is_due = steps // progress.summary_freq > stats.logged // progress.summary_freq
        summary = self._summarize(name) if is_due else None
        if time.perf_counter() - self._last_shown >= SHOW_INTERVAL:
            self._show()
        return summary

    def finish(self) -> list[Summary]:
        """Summarize the steps since each trainer's last summary, and return those summaries.

        Call it only when the run is complete. A run that is resumed afterwards would have one row
        more than an unbroken one.
        """
        summaries = []
        for name, progress in self._progress.items():
            if progress.steps > self._stats[name].logged:
                summaries.append(self._summarize(name))
        self._show()
        return summaries

    def latest(self, name: str) -> dict[str, float]:
        """Each tag's newest reading or summary value, or its mean so far if it has neither."""
        stats = self._stats[name]
        return stats.means() | stats.summarized | stats.readings

    def has_logged(self, name: str, tag: str) -> bool:
        """Whether a trainer has ever been given a value for this tag."""
        stats = self._stats[name]
        return tag in stats.sums or tag in stats.summarized

    def state_dict(self, skip_failing: bool = False) -> State:
        """The clocks, each trainer's unfinished period, and how far each writer's log has come.

        With `skip_failing`, a writer that cannot say so keeps the position that it last gave.
        """
        skipped = (Exception, SystemExit) if skip_failing else ()
        for key, writer in self._writers.items():
            with contextlib.suppress(*skipped), _reporting_os_errors(key):
                state = writer.state_dict()
                Encoder().encode(state, f"the state of the {key} log")  # It must be storable.
                self._writer_states[key] = state
        return {
            "seconds": time.perf_counter() - self._start_time,
            "phase_seconds": dict(self.stopwatch.seconds),
            "trainers": {name: attrs.asdict(stats) for name, stats in self._stats.items()},
            "writers": dict(self._writer_states),
        }

    def load_state_dict(self, state: State | None) -> None:
        """Go back to a checkpoint, or with None to the start, and cut the logs back to match."""
        state = state or {"seconds": 0.0, "trainers": {}, "writers": {}}
        self._start_time = time.perf_counter() - state["seconds"]
        self.stopwatch.seconds = dict(state.get("phase_seconds", {}))

        self._stats = {}
        for name, progress in self._progress.items():
            self._stats[name] = _TrainerStats(progress.steps)
        for name, saved in state["trainers"].items():
            self._stats[name] = _TrainerStats.from_state(saved)

        self._writer_states = dict(state["writers"])
        for key, writer in self._writers.items():
            with _reporting_os_errors(key):
                writer.load_state_dict(self._writer_states.get(key))

    def close(self) -> None:
        """Close every writer, even if one of them fails. A second call does nothing."""
        writers = self._writers
        self._writers = {}
        with contextlib.ExitStack() as stack:
            for key, writer in writers.items():
                stack.enter_context(_reporting_os_errors(key))
                stack.callback(writer.close)

    def _summarize(self, name: str) -> Summary:
        """End a trainer's summary period, and start the next."""
        if self._last_shown == -math.inf:
            self._show()  # So a writer hears of all trainers before its first summary.
        stats = self._stats[name]
        progress = self._progress[name]
        unsorted = stats.means() | stats.readings
        values = dict(sorted(unsorted.items()))

        now = time.perf_counter()
        times = {
            "Time/Seconds": now - self._start_time,
            "Time/Steps Per Second": progress.speed_since(progress.period_start),
        }
        for phase, seconds in self.stopwatch.seconds.items():
            times[f"Time/{phase.capitalize()} Seconds"] = seconds
        summary = Summary(
            trainer=name,
            step=progress.steps,
            max_steps=progress.max_steps,
            values=values | times,
            histograms=stats.histograms,
        )

        self._stats[name] = _TrainerStats(
            progress.steps, summarized=stats.summarized | values, readings=stats.readings
        )
        progress.period_start = _StepTime(progress.steps, now)

        for key, writer in self._writers.items():
            with _reporting_os_errors(key):
                writer.write(summary)
        return summary

    def _show(self) -> None:
        self._last_shown = time.perf_counter()
        statuses = [self._status(name) for name in self._progress]
        for writer in self._writers.values():
            # A display whose terminal or pipe has closed is no reason to end the run.
            with contextlib.suppress(OSError):
                writer.show(statuses)

    def _status(self, name: str) -> Status:
        stats = self._stats[name]
        progress = self._progress[name]
        return Status(
            trainer=name,
            step=progress.steps,
            max_steps=progress.max_steps,
            speed=progress.speed_since(progress.start),
            values=stats.summarized | stats.means() | stats.readings,
        )


@attrs.define
class _TrainerStats:
    """One trainer's statistics. A checkpoint stores them under the names of these fields.

    Attributes:
        logged: The step of the last summary.
        sums: Each tag's total and count since then.
        histograms: The distributions since then, for the tags that have one.
        summarized: Each tag's value in the last summary that had it.
        readings: The latest values of the tags that are not averaged.
    """

    logged: int
    sums: dict[str, tuple[float, int]] = attrs.Factory(dict)
    histograms: dict[str, Histogram] = attrs.Factory(dict)
    summarized: dict[str, float] = attrs.Factory(dict)
    readings: dict[str, float] = attrs.Factory(dict)

    @classmethod
    def from_state(cls, state: State) -> "_TrainerStats":
        fields = copy.deepcopy(state)
        histograms = {tag: Histogram(**saved) for tag, saved in fields.pop("histograms").items()}
        return cls(histograms=histograms, **fields)

    def add(self, tag: str, value: Any, aggregation: str | None) -> None:
        if isinstance(value, np.ndarray | Sequence):
            value = np.asarray(value, np.float64).ravel()
            total = float(value.sum())
            count = len(value)
        else:
            value = _to_float(value)
            total = value
            count = 1
        if not count:
            return

        # A summary shows total / count, so a count of 1 shows the total itself.
        earlier_total, earlier_count = self.sums.get(tag, (0.0, 0))
        if aggregation == "latest":
            self.sums[tag] = (float(np.ravel(value)[-1]), 1)
        elif aggregation == "sum":
            self.sums[tag] = (earlier_total + total, 1)
        else:
            self.sums[tag] = (earlier_total + total, earlier_count + count)

        if aggregation == "histogram" or tag in HISTOGRAM_TAGS:
            if tag not in self.histograms:
                self.histograms[tag] = Histogram()
            self.histograms[tag].add(np.atleast_1d(value))

    def means(self) -> dict[str, float]:
        return {tag: total / count for tag, (total, count) in self.sums.items()}


class _StepTime(NamedTuple):
    """A step count, and the `time.perf_counter()` at which it was reached."""

    steps: int
    time: float


@attrs.define
class _TrainerProgress:
    """One trainer's progress in this process. No checkpoint holds it."""

    steps: int
    max_steps: int | None
    summary_freq: int
    start: _StepTime  # When the trainer was registered.
    period_start: _StepTime

    def speed_since(self, earlier: _StepTime) -> float:
        """In steps per second."""
        seconds = max(time.perf_counter() - earlier.time, 1e-9)
        return (self.steps - earlier.steps) / seconds


def _to_float(value: Any) -> float:
    # Given a tensor that has a gradient, float() alone would warn.
    if hasattr(value, "item"):
        return float(value.item())
    return float(value)


@contextlib.contextmanager
def _reporting_os_errors(writer: str) -> Iterator[None]:
    """Turn an OSError into a message that names the writer."""
    try:
        yield
    except OSError as error:
        raise SparringError(
            f"The {writer} log cannot be written: {error}. Checkpoints are intact."
        ) from error
