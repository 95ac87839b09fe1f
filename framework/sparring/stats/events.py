"""TensorBoard event files, one folder for each trainer."""

import os
import textwrap
import time
import zlib
from pathlib import Path
from typing import TypeAlias

from tensorboard.compat.proto import event_pb2, summary_pb2, tensor_pb2, types_pb2
from tensorboard.summary.writer.record_writer import RecordWriter

from sparring.specs import State
from sparring.stats.histogram import Histogram
from sparring.stats.writer import StatsWriter, Summary, WriterContext

Value: TypeAlias = summary_pb2.Summary.Value


class TensorBoardWriter(StatsWriter):
    """Each resume starts a new file, since a running TensorBoard does not notice that one was cut back."""

    def __init__(self, settings: object, context: WriterContext) -> None:
        self._folder = context.folder
        self._configuration = context.configuration_text
        self._current: dict[str, Path] = {}  # By trainer.
        self._described: dict[
            str, int
        ] = {}  # By trainer, a checksum of the configuration that its log last showed.

    def write(self, summary: Summary) -> None:
        if self._folder is None:
            return
        name = summary.trainer
        now = time.time()
        events = []
        if name not in self._current:
            (self._folder / name).mkdir(parents=True, exist_ok=True)
            file_name = f"events.out.tfevents.{int(now)}.{len(self._files()):04}.sparring"
            self._current[name] = self._folder / name / file_name
            events.append(event_pb2.Event(wall_time=now, file_version="brain.Event:2"))
        values = [Value(tag=tag, simple_value=value) for tag, value in summary.values.items()]
        values += [
            _histogram(f"{tag}_hist", spread)
            for tag, spread in summary.histograms.items()
            if spread.counts
        ]
        if self._described.get(name) != (checksum := zlib.crc32(self._configuration.encode())):
            self._described[name] = checksum
            values.append(_text("Hyperparameters", self._configuration))
        events.append(
            event_pb2.Event(
                wall_time=now, step=summary.step, summary=summary_pb2.Summary(value=values)
            )
        )
        with self._current[name].open("ab") as file:
            for event in events:
                RecordWriter(file).write(event.SerializeToString())

    def state_dict(self) -> State:
        for path in self._current.values():
            with path.open("ab") as file:
                os.fsync(file.fileno())
        sizes = {key: path.stat().st_size for key, path in self._files().items()}
        return {"sizes": sizes, "described": dict(self._described)}

    def load_state_dict(self, state: State | None) -> None:
        sizes = state["sizes"] if state else {}
        self._described = dict(state["described"]) if state else {}
        self._current = {}
        for key, path in self._files().items():
            if key not in sizes:
                path.unlink()
            elif path.stat().st_size > sizes[key]:
                os.truncate(path, sizes[key])

    def _files(self) -> dict[str, Path]:
        paths = (
            sorted(self._folder.glob("*/events.out.tfevents.*.sparring")) if self._folder else []
        )
        return {f"{path.parent.name}/{path.name}": path for path in paths}


def _histogram(tag: str, spread: Histogram) -> Value:
    limits, counts = zip(*spread.buckets(), strict=True)
    proto = summary_pb2.HistogramProto(
        min=spread.low,
        max=spread.high,
        num=sum(counts),
        sum=spread.total,
        sum_squares=spread.squares,
        bucket_limit=limits,
        bucket=counts,
    )
    return Value(tag=tag, histo=proto)


def _text(tag: str, text: str) -> Value:
    block = textwrap.indent(
        text, "    "
    )  # TensorBoard renders Markdown, and shows an indented block as it is.
    value = Value(
        tag=tag,
        tensor=tensor_pb2.TensorProto(dtype=types_pb2.DT_STRING, string_val=[block.encode()]),
    )
    value.metadata.plugin_data.plugin_name = "text"
    return value
