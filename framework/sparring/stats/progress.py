"""Progress for people: a live table in a terminal, plain lines anywhere else."""

import logging
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from sparring.stats.writer import StatsWriter, Status, Summary, WriterContext

LESSON = "Environment/Lesson Number/"
HEADLINES = (  # Tag, label, format.
    ("Environment/Cumulative Reward", "reward", "8.3f"),
    ("Environment/Group Cumulative Reward", "group reward", "8.3f"),
    ("Self-play/ELO", "elo", "4.0f"),
    ("Self-play/Rating", "rating", "+5.0f"),
    ("Self-play/Exploitability", "exploitability", ".3f"),
)


def progress_writer(settings: object, context: WriterContext) -> StatsWriter:
    console = Console(markup=False, highlight=False, emoji=False)
    return LiveTable(console) if console.file.isatty() and console.is_interactive else PlainLines()


class PlainLines(StatsWriter):
    """One line on standard output for each summary."""

    def __init__(self) -> None:
        self._name_width = self._steps_width = 0

    def show(self, statuses: Sequence[Status]) -> None:
        self._name_width = max((len(status.trainer) for status in statuses), default=0)
        self._steps_width = max(
            (len(_steps(status.step, status.max_steps)) for status in statuses), default=0
        )

    def write(self, summary: Summary) -> None:
        speed = summary.values["Time/Steps Per Second"]
        cells = [
            summary.trainer.ljust(self._name_width),
            f"step {_steps(summary.step, summary.max_steps).rjust(self._steps_width)}",
            f"{speed:7,.0f} steps/s",
            _time_left(summary.step, summary.max_steps, speed),
            *_headlines(summary.values),
        ]
        try:
            print("  ".join(filter(None, cells)), flush=True)
        except (
            BrokenPipeError
        ):  # The reader has gone, as `head` does. That is no reason to lose the run.
            with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), sys.stdout.fileno())


class LiveTable(StatsWriter):
    """Two rows for each trainer, redrawn in place. Log messages and prints scroll past above them."""

    def __init__(self, console: Console) -> None:
        self._live = Live(console=console, auto_refresh=False, redirect_stderr=sys.stderr.isatty())
        self._streams: dict[logging.StreamHandler, Any] = {}

    def show(self, statuses: Sequence[Status]) -> None:
        if not self._live.is_started:
            self._start()
        width = max((len(status.trainer) for status in statuses), default=0)
        steps = [_steps(status.step, status.max_steps) for status in statuses]
        rows: list[Table | Text] = []
        for status, count in zip(statuses, steps, strict=True):
            left = _time_left(status.step, status.max_steps, status.speed)
            row = Table.grid(padding=(0, 2))
            for _ in range(3):
                row.add_column(no_wrap=True)
            figures = f"{count:>{max(map(len, steps))}}  {status.speed:7,.0f} steps/s  {left:13}"
            bar_width = max(4, min(30, self._live.console.width - width - len(figures) - 4))
            bar = ProgressBar(total=status.max_steps, completed=status.step, width=bar_width)
            row.add_row(Text(status.trainer.ljust(width), "bold"), bar, Text(figures))
            rows += [row, Text(" " * (width + 2) + "  ".join(_headlines(status.values)), "cyan")]
        self._live.update(Group(*rows), refresh=True)

    def close(self) -> None:
        for handler, stream in self._streams.items():
            handler.setStream(stream)
        self._live.stop()

    def _start(self) -> None:
        """Live replaces the standard streams, but log handlers hold on to the old ones and would write through it."""
        stdout = sys.stdout
        stderr = sys.stderr
        self._live.start()
        for handler in logging.getLogger("sparring").handlers + logging.getLogger().handlers:
            if isinstance(handler, logging.StreamHandler) and handler.stream in (stdout, stderr):
                self._streams[handler] = handler.stream
                handler.setStream(sys.stdout if handler.stream is stdout else sys.stderr)


def _steps(step: int, max_steps: int | None) -> str:
    if max_steps is None:
        return f"{step:9,}"
    return f"{step:{len(f'{max_steps:,}')},}/{max_steps:,}"


def _time_left(step: int, max_steps: int | None, speed: float) -> str:
    if max_steps is None or (speed <= 0 and step < max_steps):
        return ""
    minutes, seconds = divmod(round((max_steps - step) / speed) if step < max_steps else 0, 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02} left"


def _headlines(values: Mapping[str, float]) -> list[str]:
    """Reward, ratings and lessons. A trainer that has no reward shows its losses and evaluation instead."""
    cells = [f"{label} {values[tag]:{form}}" for tag, label, form in HEADLINES if tag in values]
    if not cells:
        losses = [
            tag for tag in values if "loss" in tag.lower() and not tag.startswith("Evaluation/")
        ][:2]
        scores = [
            tag for tag in values if tag.startswith("Evaluation/") and "loss" not in tag.lower()
        ][:2]
        cells = [f"{tag.rpartition('/')[2].lower()} {values[tag]:8.4f}" for tag in losses + scores]
    lessons = {
        tag.removeprefix(LESSON): value for tag, value in values.items() if tag.startswith(LESSON)
    }
    return cells + [f"{parameter} lesson {number:.0f}" for parameter, number in lessons.items()]
