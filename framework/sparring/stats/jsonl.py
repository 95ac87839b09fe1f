"""metrics.jsonl: one flat row of strict JSON for each summary."""

import itertools
import json
import math
import os

from sparring.specs import State
from sparring.stats.writer import StatsWriter, Summary, WriterContext

VERSION = 1


class JsonLinesWriter(StatsWriter):
    def __init__(self, settings: object, context: WriterContext) -> None:
        self._path = context.folder / "metrics.jsonl" if context.folder else None
        self._rows = 0

    def write(self, summary: Summary) -> None:
        if self._path is None:
            return
        head = {"version": VERSION, "trainer": summary.trainer, "step": summary.step}
        values = {
            tag: value if math.isfinite(value) else None for tag, value in summary.values.items()
        }
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("ab") as file:
            file.write(
                json.dumps(head | values | head).encode() + b"\n"
            )  # The head comes first, and no tag hides it.
        self._rows += 1

    def state_dict(self) -> State:
        if self._path is not None and self._path.exists():
            with self._path.open("ab") as file:
                os.fsync(
                    file.fileno()
                )  # The rows must outlast a power cut if the checkpoint that counts them does.
        return {"rows": self._rows}

    def load_state_dict(self, state: State | None) -> None:
        self._rows = 0
        if self._path is None or not self._path.exists():
            return
        with self._path.open("r+b") as file:
            kept = [
                len(row)
                for row in itertools.islice(file, state["rows"] if state else 0)
                if row.endswith(b"\n")
            ]
            file.truncate(sum(kept))
        self._rows = len(kept)
