"""Gathers each trainer's statistics into summaries and hands them to the writers."""

import contextlib
import copy
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from sparring.config.choice import Choice
from sparring.errors import SparringError
from sparring.specs import State
from sparring.stats.histogram import Histogram
from sparring.stats.stopwatch import Stopwatch
from sparring.stats.writer import StatsWriter, Status, Summary, WriterContext

HISTOGRAM_TAGS = ("Environment/Cumulative Reward", "Environment/Group Cumulative Reward")
SHOW_INTERVAL = 0.25  # Seconds.


@attrs.define
class _Tally:
    """What a checkpoint holds of one trainer's statistics."""

    logged: int  # The step of the last summary.
    sums: dict[str, tuple[float, int]] = attrs.Factory(dict)  # Total and count since then.
    histograms: dict[str, Histogram] = attrs.Factory(dict)
    summarized: dict[str, float] = attrs.Factory(dict)  # Each tag's last summary value.
    readings: dict[str, float] = attrs.Factory(dict)

    def means(self) -> dict[str, float]:
        return {tag: total / count for tag, (total, count) in self.sums.items()}


@attrs.define
class _Pace:
    """One trainer's progress in this process. A mark is a step and the time at which it was reached."""

    steps: int
    max_steps: int | None
    summary_freq: int
    first_mark: tuple[int, float]
    summary_mark: tuple[int, float]

    def speed_since(self, mark: tuple[int, float]) -> float:
        return (self.steps - mark[0]) / max(time.perf_counter() - mark[1], 1e-9)


class Reporter:
    """One for each run. In every round, `add` what was measured and then `tick`."""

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
        self._tallies: dict[str, _Tally] = {}
        self._paces: dict[str, _Pace] = {}
        self._positions: State = {}  # Includes writers that are switched off for now, so their logs survive.
        self._started = time.perf_counter()
        self._shown = -math.inf
        self.stopwatch = Stopwatch()

    def register(self, name: str, steps: int, max_steps: int | None, summary_freq: int) -> None:
        """Announce a trainer, before or after `load_state_dict`."""
        mark = (steps, time.perf_counter())
        self._paces[name] = _Pace(steps, max_steps, summary_freq, mark, mark)
        self._tallies.setdefault(name, _Tally(steps))

    def add(
        self, name: str, values: Mapping[str, Any], aggregations: Mapping[str, str] | None = None
    ) -> None:
        """Count numbers, one-element tensors and each element of arrays or sequences toward the period's means.

        For a tag, `aggregations` may ask for the `sum` or the `latest` value instead, or for a `histogram` as well.
        """
        tally = self._tallies[name]
        for tag, value in values.items():
            if isinstance(value, np.ndarray | Sequence):
                value = np.asarray(value, np.float64).ravel()
                total = float(value.sum())
                count = len(value)
            else:
                value = total = _number(value)
                count = 1
            if count:
                before = tally.sums.get(tag, (0.0, 0))
                how = aggregations and aggregations.get(tag)
                if how == "latest":
                    tally.sums[tag] = (float(np.ravel(value)[-1]), 1)
                else:
                    tally.sums[tag] = (before[0] + total, 1 if how == "sum" else before[1] + count)
                if how == "histogram" or tag in HISTOGRAM_TAGS:
                    if tag not in tally.histograms:
                        tally.histograms[tag] = Histogram()
                    tally.histograms[tag].add(np.atleast_1d(value))

    def tick(self, name: str, steps: int, readings: Mapping[str, Any]) -> None:
        """Note a trainer's steps and latest values. Writes a summary when a multiple of `summary_freq` is crossed."""
        tally = self._tallies[name]
        pace = self._paces[name]
        pace.steps = int(steps)
        tally.readings = {tag: _number(value) for tag, value in readings.items()}
        if steps // pace.summary_freq > tally.logged // pace.summary_freq:
            self._summarize(name)
        if time.perf_counter() - self._shown >= SHOW_INTERVAL:
            self._show()

    def finish(self) -> None:
        """Summarize the steps since the last summary. Only for a complete run: a resumed one would log a row extra."""
        for name, pace in self._paces.items():
            if pace.steps > self._tallies[name].logged:
                self._summarize(name)
        self._show()

    def latest(self, name: str) -> dict[str, float]:
        """Each tag's newest reading or summary value; for a tag that has neither, its mean so far."""
        tally = self._tallies[name]
        return tally.means() | tally.summarized | tally.readings

    def state_dict(self) -> State:
        for key, writer in self._writers.items():
            with _blamed_on(key):
                self._positions[key] = writer.state_dict()
        return {
            "seconds": time.perf_counter() - self._started,
            "phase_seconds": dict(self.stopwatch.seconds),
            "trainers": {name: attrs.asdict(tally) for name, tally in self._tallies.items()},
            "writers": dict(self._positions),
        }

    def load_state_dict(self, state: State | None) -> None:
        """Go back to a checkpoint, or with None to the start, and cut the logs back to match."""
        state = state or {"seconds": 0.0, "trainers": {}, "writers": {}}
        self._started = time.perf_counter() - state["seconds"]
        self.stopwatch.seconds = dict(state.get("phase_seconds", {}))
        self._tallies = {name: _Tally(pace.steps) for name, pace in self._paces.items()}
        for name, fields in copy.deepcopy(state["trainers"]).items():
            histograms = {tag: Histogram(**saved) for tag, saved in fields["histograms"].items()}
            self._tallies[name] = _Tally(**{**fields, "histograms": histograms})
        self._positions = dict(state["writers"])
        for key, writer in self._writers.items():
            with _blamed_on(key):
                writer.load_state_dict(self._positions.get(key))

    def close(self) -> None:
        writers = self._writers
        self._writers = {}
        with contextlib.ExitStack() as stack:  # One that fails does not keep the others open.
            for key, writer in writers.items():
                stack.enter_context(_blamed_on(key))
                stack.callback(writer.close)

    def _summarize(self, name: str) -> None:
        tally = self._tallies[name]
        pace = self._paces[name]
        values = dict(sorted((tally.means() | tally.readings).items()))
        now = time.perf_counter()
        times = {
            "Time/Seconds": now - self._started,
            "Time/Steps Per Second": pace.speed_since(pace.summary_mark),
        }
        times |= {
            f"Time/{phase.capitalize()} Seconds": spent
            for phase, spent in self.stopwatch.seconds.items()
        }
        summary = Summary(
            trainer=name,
            step=pace.steps,
            max_steps=pace.max_steps,
            values=values | times,
            histograms=tally.histograms,
        )
        self._tallies[name] = _Tally(
            pace.steps, summarized=tally.summarized | values, readings=tally.readings
        )
        pace.summary_mark = (pace.steps, now)
        for key, writer in self._writers.items():
            with _blamed_on(key):
                writer.write(summary)

    def _show(self) -> None:
        self._shown = time.perf_counter()
        statuses = [
            Status(
                trainer=name,
                step=pace.steps,
                max_steps=pace.max_steps,
                speed=pace.speed_since(pace.first_mark),
                values=self._tallies[name].summarized
                | self._tallies[name].means()
                | self._tallies[name].readings,
            )
            for name, pace in self._paces.items()
        ]
        for writer in self._writers.values():
            writer.show(statuses)


def _number(value: Any) -> float:
    return float(
        value.item() if hasattr(value, "item") else value
    )  # float() alone warns of a tensor with a gradient.


@contextlib.contextmanager
def _blamed_on(writer: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SparringError(
            f"The {writer} log cannot be written: {error}. Checkpoints are intact."
        ) from error
