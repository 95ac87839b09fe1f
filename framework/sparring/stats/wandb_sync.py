"""Feeding W&B's `sync_tensorboard`, which hears only of what TensorBoard's own class writes."""

import sys
from pathlib import Path
from typing import Any


class SyncedEvents:
    """Writes each event once more, in W&B's folder, while a W&B run syncs TensorBoard."""

    def __init__(self) -> None:
        self._writers: dict[str, Any] = {}  # By trainer.

    def write(self, trainer: str, event: Any) -> None:
        wandb = sys.modules.get("wandb")
        run = getattr(wandb, "run", None)
        if run is None or not getattr(wandb, "patched", {}).get("tensorboard"):
            return
        if trainer not in self._writers:
            # Imported only now, since W&B replaces the class.
            from tensorboard.summary.writer.event_file_writer import EventFileWriter

            folder = Path(run.dir).parent / "tensorboard" / trainer
            self._writers[trainer] = EventFileWriter(str(folder))
        self._writers[trainer].add_event(event)
        self._writers[trainer].flush()

    def close(self) -> None:
        for writer in self._writers.values():
            writer.close()
