"""One trainer at one moment, and loading its weights into a network."""

import numbers
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs
import torch
from torch import nn

from sparring.errors import CheckpointError, SparringError
from sparring.specs import State
from sparring.storage.container import DamagedFileError, read_state, write_state

KIND = "checkpoint"
_MISMATCHES_SHOWN = 3


@attrs.frozen(kw_only=True, eq=False)
class Checkpoint:
    """All that it takes to rebuild a trainer, as plain data.

    Attributes:
        name: The trainer's name, which is also the name of its folder in the run.
        behavior: The behavior that it trains.
        steps: How many steps it had taken.
        settings: Its settings.
        spec: Its `BehaviorSpec`, if it acts in an environment.
        environment: The settings of that environment.
        policy_prefix: What the policy's keys start with in `state["network"]`, if it has a policy.
        state: The trainer's `state_dict()`. `state["network"]` holds the weights.
        plugins: The kind, name and distribution of each component that came from a plugin.
        data_digest: For a dataset trainer, a digest of its examples.
        sources: For an average, the names of the files that were averaged.
        masked: Whether its env has given it action masks.
    """

    name: str
    behavior: str
    steps: int
    settings: State
    spec: State | None = None
    environment: Any = None
    policy_prefix: str | None = None
    state: State = attrs.field(repr=False)
    plugins: tuple[tuple[str, str, str], ...] = ()
    data_digest: str = ""
    sources: tuple[str, ...] = ()
    masked: bool = False


class TrustedCheckpoint(Checkpoint):
    """One that was read from a run's folder. The modules that it names may be imported."""

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> "TrustedCheckpoint":
        return cls(**attrs.asdict(checkpoint, recurse=False))


def check_finite(checkpoint: Checkpoint) -> None:
    """Raise a `SparringError` if any weight is NaN or infinite."""
    for key, value in checkpoint.state["network"].items():
        if isinstance(value, torch.Tensor) and not value.isfinite().all():
            raise SparringError(
                f"{checkpoint.name}: {key} holds NaN or infinity at step {checkpoint.steps}, so no "
                "checkpoint was written. Earlier ones are intact. Try a lower learning rate, and "
                "check the scale of the rewards."
            )


def write_checkpoint(path: str | Path, checkpoint: Checkpoint) -> str:
    """Store a checkpoint whose weights are finite, and return the file's checksum."""
    check_finite(checkpoint)
    return write_state(path, attrs.asdict(checkpoint, recurse=False), KIND)


def read_checkpoint(path: str | Path) -> Checkpoint:
    """Load a file that `write_checkpoint` wrote, or raise a `CheckpointError`."""
    fields = read_state(path, KIND)
    problem = f"{path} is damaged: it does not hold the parts of a checkpoint."
    try:
        checkpoint = Checkpoint(**fields)
    except TypeError as error:
        raise DamagedFileError(problem) from error
    if not _has_sound_parts(checkpoint):
        raise DamagedFileError(problem)
    return checkpoint


def _has_sound_parts(checkpoint: Checkpoint) -> bool:
    """A right checksum shows that a file is whole, but not that Sparring wrote it."""
    return (
        isinstance(checkpoint.name, str)
        and isinstance(checkpoint.behavior, str)
        and isinstance(checkpoint.steps, numbers.Real)
        and isinstance(checkpoint.settings, dict)
        and isinstance(checkpoint.spec, dict | None)
        and isinstance(checkpoint.policy_prefix, str | None)
        and isinstance(checkpoint.state, dict)
        and isinstance(checkpoint.state.get("network"), dict)
        and isinstance(checkpoint.plugins, tuple | list)
        and isinstance(checkpoint.sources, tuple | list)
    )


def load_weights(
    module: nn.Module, weights: Mapping[str, Any], source: str, partial: bool = False
) -> list[str]:
    """Copy weights into a network.

    Args:
        module: The network to change.
        weights: A state dict.
        source: What to call the weights in an error.
        partial: Whether to skip the weights that do not fit, instead of refusing all.

    Returns:
        A sentence for each weight that was skipped.

    Raises:
        CheckpointError: Without `partial`, a weight is missing, unknown or of another shape.
    """
    mismatches = _find_mismatches(module.state_dict(), weights)
    if mismatches and not partial:
        summary = _summarize(list(mismatches.values()))
        raise CheckpointError(f"{source} does not fit this network: {summary}.")

    # A normaliser loads whole or not at all. With a large count but fresh moments, it would hardly
    # adapt any more.
    broken_normalizers = {_module_of(key) for key in mismatches if is_normalizer(key)}
    for key in weights:
        if key not in mismatches and is_normalizer(key) and _module_of(key) in broken_normalizers:
            mismatches[key] = f"{key} belongs to a normaliser that does not fit"

    fitting = {key: value for key, value in weights.items() if key not in mismatches}
    module.load_state_dict(fitting, strict=not partial)
    return list(mismatches.values())


def is_normalizer(key: str) -> bool:
    """Whether a state dict's key names a running statistic of an observation normaliser."""
    *modules, name = key.split(".")
    return "normalizer" in modules and name in ("mean", "variance", "count")


def _find_mismatches(wanted: Mapping[str, Any], saved: Mapping[str, Any]) -> dict[str, str]:
    """Say what is wrong with each key on which a network and its saved weights disagree."""
    mismatches = {}
    for key in {**wanted, **saved}:
        if key not in saved:
            mismatches[key] = f"{key} is not in the checkpoint"
        elif key not in wanted:
            mismatches[key] = f"{key} is not in this network"
        elif isinstance(wanted[key], torch.Tensor) and wanted[key].shape != saved[key].shape:
            mismatches[key] = (
                f"{key} has shape {list(saved[key].shape)} in the checkpoint "
                f"and {list(wanted[key].shape)} in this network"
            )
    return mismatches


def _summarize(mismatches: list[str]) -> str:
    shown = "; ".join(mismatches[:_MISMATCHES_SHOWN])
    hidden = len(mismatches) - _MISMATCHES_SHOWN
    return f"{shown}; and {hidden} more" if hidden > 0 else shown


def _module_of(key: str) -> str:
    return key.rpartition(".")[0]
