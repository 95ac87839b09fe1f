"""The built-in stats writers."""

from typing import Literal

import attrs

from sparring.hooks import hookimpl
from sparring.registry import Registry


@attrs.frozen(kw_only=True)
class WandbSettings:
    """The keys of the stats writer `wandb`. None leaves one to W&B and its environment variables.

    They are for a run that the writer begins. If the program has called `wandb.init`, that holds.

    Attributes:
        project: The W&B project.
        entity: The user or team that owns it.
        name: What W&B calls the run. None is its `run_id`.
        group: The group that the run is shown in.
        tags: The run's tags.
        mode: `offline` writes only to the run's `run_logs/`, for a later `wandb sync`.
    """

    project: str | None = None
    entity: str | None = None
    name: str | None = None
    group: str | None = None
    tags: tuple[str, ...] = ()
    mode: Literal["online", "offline"] | None = None


@attrs.frozen(kw_only=True)
class MLflowSettings:
    """The keys of the stats writer `mlflow`.

    They are for a run that the writer begins. Within `mlflow.start_run`, that run holds.

    Attributes:
        tracking_uri: The server or the database. None leaves it to MLflow.
        experiment: The experiment, which is made if it is missing.
        name: What MLflow calls the run. None is its `run_id`.
    """

    tracking_uri: str | None = None
    experiment: str = "sparring"
    name: str | None = None


@hookimpl
def sparring_register(registry: Registry) -> None:
    registry.stats_writer("progress", None, "sparring.stats.progress:progress_writer")
    registry.stats_writer("tensorboard", None, "sparring.stats.events:TensorBoardWriter")
    registry.stats_writer("jsonl", None, "sparring.stats.jsonl:JsonLinesWriter")
    registry.stats_writer("wandb", WandbSettings, "sparring.stats.wandb_writer:WandbWriter")
    registry.stats_writer("mlflow", MLflowSettings, "sparring.stats.mlflow_writer:MLflowWriter")
