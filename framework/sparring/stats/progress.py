"""Progress for people: a live table in a terminal, and lines anywhere else."""

import contextlib
import errno
import logging
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from sparring.stats.writer import StatsWriter, Status, Summary, WriterContext

LESSON_PREFIX = "Environment/Lesson Number/"
# The statistics that are shown if a trainer has them: each one's tag, label and number format.
HEADLINES = (
    ("Environment/Cumulative Reward", "reward", "8.3f"),
    ("Environment/Group Cumulative Reward", "group reward", "8.3f"),
    ("Environment/Success Rate", "success", "4.0%"),
    ("Self-play/ELO", "elo", "4.0f"),
    ("Self-play/Rating", "rating", "+5.0f"),
    ("Self-play/Exploitability", "exploitability", ".3f"),
)
SEARCH_SCORE = re.compile(r"Self-play/Score vs mcts:([0-9]+)")  # The strongest is shown.
TIMES_PAR = "Self-play/Times Par vs "
# In characters.
NARROWEST_BAR = 4
WIDEST_BAR = 30
COLUMN_GAP = 2


def progress_writer(settings: object, context: WriterContext) -> StatsWriter:
    """Build the display that suits standard output."""
    console = Console(markup=False, highlight=False, emoji=False)
    if console.file.isatty() and console.is_interactive:
        return LiveTable(console)
    return NotebookLines() if console.is_jupyter else PlainLines()


class PlainLines(StatsWriter):
    """Prints one line on standard output for each summary."""

    def __init__(self) -> None:
        self._name_width = 0
        self._steps_width = 0

    def show(self, statuses: Sequence[Status]) -> None:
        """Only measure the columns, so that the lines of several trainers align."""
        self._name_width, self._steps_width = _column_widths(statuses)

    def write(self, summary: Summary) -> None:
        speed = summary.values["Time/Steps Per Second"]
        with _silenced_once_closed(sys.stdout):
            print(self._line(summary, speed), flush=True)

    def _line(self, report: Summary | Status, speed: float) -> str:
        steps = _format_steps(report.step, report.max_steps)
        cells = [
            report.trainer.ljust(self._name_width),
            f"step {steps.rjust(self._steps_width)}",
            f"{speed:7,.0f} steps/s",
            _format_time_left(report.step, report.max_steps, speed),
            *_headlines(report.values),
        ]
        return "  ".join(cell for cell in cells if cell)


class NotebookLines(PlainLines):
    """Also keeps a line for each trainer up to date above those, since summaries may be rare."""

    def __init__(self) -> None:
        super().__init__()
        self._display: Any = None

    def show(self, statuses: Sequence[Status]) -> None:
        from IPython.display import display  # A notebook always has it.

        super().show(statuses)
        lines = [f"Now: {self._line(status, status.speed)}" for status in statuses]
        text = {"text/plain": "\n".join(lines)}
        if self._display is None:
            self._display = display(text, raw=True, display_id=True)
        else:
            self._display.update(text, raw=True)


class LiveTable(StatsWriter):
    """Redraws two rows for each trainer in place. Log messages and prints scroll past above."""

    def __init__(self, console: Console) -> None:
        self._live = Live(console=console, auto_refresh=False, redirect_stderr=sys.stderr.isatty())
        self._original_streams: dict[logging.StreamHandler, Any] = {}

    def show(self, statuses: Sequence[Status]) -> None:
        name_width, steps_width = _column_widths(statuses)
        indent = " " * (name_width + COLUMN_GAP)
        rows: list[Table | Text] = []
        for status in statuses:
            rows.append(self._progress_row(status, name_width, steps_width))
            rows.append(Text(indent + "  ".join(_headlines(status.values)), "cyan"))

        with _silenced_once_closed(self._live.console.file):
            if not self._live.is_started:
                self._start()
            self._live.update(Group(*rows), refresh=True)

    def close(self) -> None:
        for handler, stream in self._original_streams.items():
            handler.setStream(stream)
        with _silenced_once_closed(self._live.console.file):
            self._live.stop()

    def _start(self) -> None:
        """Start the display, and route log messages through it.

        `Live` replaces the standard streams. Log handlers hold on to the old ones, and would write
        over the table.
        """
        stdout = sys.stdout
        stderr = sys.stderr
        self._live.start()
        handlers = logging.getLogger("sparring").handlers + logging.getLogger().handlers
        for handler in handlers:
            if isinstance(handler, logging.StreamHandler) and handler.stream in (stdout, stderr):
                self._original_streams[handler] = handler.stream
                handler.setStream(sys.stdout if handler.stream is stdout else sys.stderr)

    def _progress_row(self, status: Status, name_width: int, steps_width: int) -> Table:
        """A trainer's name, its progress bar, and its steps, speed and time left."""
        name = Text(status.trainer.ljust(name_width), "bold")
        steps = _format_steps(status.step, status.max_steps)
        time_left = _format_time_left(status.step, status.max_steps, status.speed)
        figures = f"{steps:>{steps_width}}  {status.speed:7,.0f} steps/s  {time_left:13}"

        room = self._live.console.width - name_width - len(figures) - 2 * COLUMN_GAP
        bar_width = max(NARROWEST_BAR, min(WIDEST_BAR, room))
        bar = ProgressBar(total=status.max_steps, completed=status.step, width=bar_width)

        row = Table.grid(padding=(0, COLUMN_GAP))
        for _ in range(3):
            row.add_column(no_wrap=True)
        row.add_row(name, bar, Text(figures))
        return row


@contextlib.contextmanager
def _silenced_once_closed(stream: IO[str]) -> Iterator[None]:
    """Send a stream nowhere if its reader has gone, which is no reason to end the run."""
    try:
        yield
    except OSError as error:
        # These are a closed pipe, a closed terminal, and a closed pipe on Windows.
        if not isinstance(error, BrokenPipeError) and error.errno not in (errno.EIO, errno.EINVAL):
            raise
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


def _column_widths(statuses: Sequence[Status]) -> tuple[int, int]:
    """The characters that the longest name and the longest step count need."""
    names = [status.trainer for status in statuses]
    steps = [_format_steps(status.step, status.max_steps) for status in statuses]
    return max(map(len, names), default=0), max(map(len, steps), default=0)


def _format_steps(step: int, max_steps: int | None) -> str:
    """Such as "   10/1,000", padded so that the width stays the same as the count grows."""
    if max_steps is None:
        return f"{step:9,}"
    limit = f"{max_steps:,}"
    return f"{step:{len(limit)},}/{limit}"


def _format_time_left(step: int, max_steps: int | None, speed: float) -> str:
    """Such as "0:04:10 left", or nothing if there is no telling."""
    if max_steps is None:
        return ""
    if step >= max_steps:
        return "0:00:00 left"
    if speed <= 0:
        return ""
    minutes, seconds = divmod(round((max_steps - step) / speed), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02} left"


def _headlines(values: Mapping[str, float]) -> list[str]:
    """The few statistics that are worth a glance: reward, ratings and lessons."""
    cells = [f"{label} {values[tag]:{form}}" for tag, label, form in HEADLINES if tag in values]
    searches = {int(match[1]): tag for tag in values if (match := SEARCH_SCORE.fullmatch(tag))}
    if searches:
        cells.append(f"vs mcts:{max(searches)} {values[searches[max(searches)]]:.0%}")
    against_par = [tag for tag in values if tag.startswith(TIMES_PAR)]
    if against_par:
        hardest = min(against_par, key=lambda tag: values[tag])
        cells.append(f"{values[hardest]:.2f} x par vs {hardest.removeprefix(TIMES_PAR)}")
    if not cells:
        cells = _losses_and_scores(values)
    for tag, lesson in values.items():
        if tag.startswith(LESSON_PREFIX):
            cells.append(f"{tag.removeprefix(LESSON_PREFIX)} lesson {lesson:.0f}")
    return cells


def _losses_and_scores(values: Mapping[str, float]) -> list[str]:
    """What a trainer without rewards shows: up to two training losses and two evaluation scores."""
    losses = []
    scores = []
    for tag in values:
        is_loss = "loss" in tag.lower()
        is_evaluation = tag.startswith("Evaluation/")
        if is_loss and not is_evaluation:
            losses.append(tag)
        elif is_evaluation and not is_loss:
            scores.append(tag)

    cells = []
    for tag in losses[:2] + scores[:2]:
        label = tag.rpartition("/")[2].lower()
        cells.append(f"{label} {values[tag]:8.4f}")
    return cells
