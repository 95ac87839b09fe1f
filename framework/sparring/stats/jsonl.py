"""metrics.jsonl: one flat row of strict JSON for each summary."""

import itertools
import json
import math
import os

from sparring.specs import State
from sparring.stats.writer import StatsWriter, Summary, WriterContext

VERSION = 1  # Of a row's format.


class JsonLinesWriter(StatsWriter):
    """Appends a row to the run's metrics.jsonl for each summary."""

    def __init__(self, settings: object, context: WriterContext) -> None:
        self._path = context.folder / "metrics.jsonl" if context.folder else None
        self._rows = 0

    def write(self, summary: Summary) -> None:
        if self._path is None:
            return
        header = {"version": VERSION, "trainer": summary.trainer, "step": summary.step}
        values = {tag: _finite_or_none(value) for tag, value in summary.values.items()}
        # The header's keys come first, and a tag of the same name does not replace them.
        row = header | values | header

        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("ab") as file:
            file.write(json.dumps(row).encode() + b"\n")
        self._rows += 1

    def state_dict(self) -> State:
        if self._path is not None and self._path.exists():
            # The rows must outlast a power cut if the checkpoint that counts them does.
            with self._path.open("ab") as file:
                os.fsync(file.fileno())
        return {"rows": self._rows}

    def load_state_dict(self, state: State | None) -> None:
        self._rows = 0
        if self._path is None or not self._path.exists():
            return
        saved_rows = state["rows"] if state else 0
        with self._path.open("r+b") as file:
            rows = itertools.islice(file, saved_rows)
            # A row without its newline was cut short by a crash.
            lengths = [len(row) for row in rows if row.endswith(b"\n")]
            file.truncate(sum(lengths))
        self._rows = len(lengths)


def _finite_or_none(value: float) -> float | None:
    """Strict JSON has neither NaN nor infinity."""
    return value if math.isfinite(value) else None
