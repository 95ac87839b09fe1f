"""TensorBoard event files, in one folder for each trainer."""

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
from sparring.stats.wandb_sync import SyncedEvents
from sparring.stats.writer import StatsWriter, Summary, WriterContext

Value: TypeAlias = summary_pb2.Summary.Value


class TensorBoardWriter(StatsWriter):
    """Logs scalars, histograms and the config's text for TensorBoard.

    Each resume starts a new file, since a running TensorBoard does not notice that one was cut
    back.
    """

    def __init__(self, settings: object, context: WriterContext) -> None:
        self._folder = context.folder
        self._configuration = context.configuration_text
        # For each trainer, the file that is being appended to.
        self._current_files: dict[str, Path] = {}
        # For each trainer, the checksum of the config that its log last showed.
        self._config_checksums: dict[str, int] = {}
        self._synced = SyncedEvents()

    def write(self, summary: Summary) -> None:
        if self._folder is None:
            return
        trainer = summary.trainer
        now = time.time()

        events = []
        if trainer not in self._current_files:
            self._current_files[trainer] = self._new_path(self._folder / trainer, now)
            events.append(event_pb2.Event(wall_time=now, file_version="brain.Event:2"))
        contents = summary_pb2.Summary(value=self._values(summary))
        events.append(event_pb2.Event(wall_time=now, step=summary.step, summary=contents))

        with self._current_files[trainer].open("ab") as file:
            for event in events:
                RecordWriter(file).write(event.SerializeToString())
        self._synced.write(trainer, events[-1])

    def close(self) -> None:
        self._synced.close()

    def state_dict(self) -> State:
        # The events must outlast a power cut if the checkpoint that holds their sizes does.
        for path in self._current_files.values():
            with path.open("ab") as file:
                os.fsync(file.fileno())
        sizes = {key: path.stat().st_size for key, path in self._all_files().items()}
        return {"sizes": sizes, "described": dict(self._config_checksums)}

    def load_state_dict(self, state: State | None) -> None:
        state = state or {"sizes": {}, "described": {}}
        sizes = state["sizes"]
        self._config_checksums = dict(state["described"])
        self._current_files = {}
        for key, path in self._all_files().items():
            if key not in sizes:
                path.unlink()
            elif path.stat().st_size > sizes[key]:
                os.truncate(path, sizes[key])

    def _new_path(self, folder: Path, now: float) -> Path:
        """TensorBoard reads files in the order of their names, so each gets a rising number."""
        folder.mkdir(parents=True, exist_ok=True)
        number = len(self._all_files())
        return folder / f"events.out.tfevents.{int(now)}.{number:04}.sparring"

    def _values(self, summary: Summary) -> list[Value]:
        """The scalars and histograms, and the config unless the trainer's log shows it already."""
        values = [Value(tag=tag, simple_value=value) for tag, value in summary.values.items()]
        for tag, histogram in summary.histograms.items():
            if histogram.counts:
                values.append(_histogram_value(f"{tag}_hist", histogram))

        checksum = zlib.crc32(self._configuration.encode())
        if self._config_checksums.get(summary.trainer) != checksum:
            self._config_checksums[summary.trainer] = checksum
            values.append(_text_value("Hyperparameters", self._configuration))
        return values

    def _all_files(self) -> dict[str, Path]:
        """The run's event files, by their path inside its folder."""
        if self._folder is None:
            return {}
        paths = sorted(self._folder.glob("*/events.out.tfevents.*.sparring"))
        return {f"{path.parent.name}/{path.name}": path for path in paths}


def _histogram_value(tag: str, histogram: Histogram) -> Value:
    limits, counts = zip(*histogram.buckets(), strict=True)
    proto = summary_pb2.HistogramProto(
        min=histogram.low,
        max=histogram.high,
        num=sum(counts),
        sum=histogram.total,
        sum_squares=histogram.squares,
        bucket_limit=limits,
        bucket=counts,
    )
    return Value(tag=tag, histo=proto)


def _text_value(tag: str, text: str) -> Value:
    # TensorBoard renders Markdown, and shows an indented block as it is.
    block = textwrap.indent(text, "    ")
    tensor = tensor_pb2.TensorProto(dtype=types_pb2.DT_STRING, string_val=[block.encode()])
    value = Value(tag=tag, tensor=tensor)
    value.metadata.plugin_data.plugin_name = "text"
    return value
