"""The built-in stats writers."""

from sparring.hooks import hookimpl
from sparring.registry import Registry


@hookimpl
def sparring_register(registry: Registry) -> None:
    registry.stats_writer("progress", None, "sparring.stats.progress:progress_writer")
    registry.stats_writer("tensorboard", None, "sparring.stats.events:TensorBoardWriter")
    registry.stats_writer("jsonl", None, "sparring.stats.jsonl:JsonLinesWriter")
