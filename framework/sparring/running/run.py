"""What `train` returns."""

from collections.abc import Mapping
from pathlib import Path

import attrs

from sparring.discovery import discover
from sparring.registry import Registry, given_classes, given_environments
from sparring.training import Trainer


@attrs.frozen
class Run:
    """A run that has ended. It can be passed wherever the path of a run is wanted.

    Attributes:
        path: The run's folder.
        trainers: The trainers by name, as they were at the end.
        metrics: For each trainer, the last value of each statistic by its tag.
    """

    path: Path
    trainers: Mapping[str, Trainer] = attrs.field(repr=False)
    metrics: Mapping[str, Mapping[str, float]] = attrs.field(repr=False)
    # It holds the env and the classes that the run was given.
    _registry: Registry | None = attrs.field(default=None, repr=False, eq=False)

    def __fspath__(self) -> str:
        return str(self.path)


def registry_for(source: object) -> Registry:
    """The installed components, and what `source` was given if it is a `Run`."""
    registry = discover()
    if isinstance(source, Run) and source._registry is not None:
        given_classes(registry).update(given_classes(source._registry))
        given_environments(registry).update(given_environments(source._registry))
    return registry
