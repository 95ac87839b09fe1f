"""A run's statistics as a table."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from sparring.errors import InputError
from sparring.report.runs import METRICS, RunLog, read_metrics


def load_metrics(run: str | os.PathLike[str]) -> dict[str, np.ndarray[Any, Any]]:
    """Read what a run has logged, as columns that `pandas.DataFrame` takes. It may be running.

    Example:
        ```python
        table = pandas.DataFrame(sparring.load_metrics("results/run-1"))
        table.plot(x="step", y="Environment/Cumulative Reward")
        ```

    Args:
        run: What `train` returned, or a run's folder.

    Returns:
        The columns `trainer` and `step`, and one for each tag, all of the shape `[summaries]`. The
            rows are sorted by trainer and step. A value that was not logged is NaN.

    Raises:
        InputError: The folder has no metrics.jsonl, or that has a newer format.
    """
    path = Path(run) / METRICS
    if not path.is_file():
        raise InputError(
            f"There is no {path}. Give the folder of a run that has written a summary, and whose "
            "`stats_writers` include jsonl."
        )
    log = RunLog(str(run))
    read_metrics(path, log)

    logged: set[tuple[str, int]] = set()
    for by_trainer in log.curves.values():
        logged.update((trainer, step) for trainer, curve in by_trainer.items() for step in curve)
    rows = sorted(logged)

    columns = {
        "trainer": np.array([trainer for trainer, _ in rows], object),
        "step": np.array([step for _, step in rows], np.int64),
    }
    for tag, by_trainer in sorted(log.curves.items()):
        values = [by_trainer.get(trainer, {}).get(step, math.nan) for trainer, step in rows]
        columns[tag] = np.array(values)
    return columns
