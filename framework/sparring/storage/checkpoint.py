"""One trainer at one moment, and loading its weights."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs
import torch
from torch import nn

from sparring.errors import CheckpointError, SparringError
from sparring.specs import State
from sparring.storage.container import read_state, write_state

KIND = "checkpoint"


@attrs.frozen(kw_only=True, eq=False)
class Checkpoint:
    """All that it takes to rebuild a trainer, as plain data."""

    name: str
    behavior: str
    steps: int
    settings: State
    spec: State | None = None
    environment: Any = None
    policy_prefix: str | None = None  # What the policy's keys start with in state["network"].
    state: State = attrs.field(
        repr=False
    )  # The trainer's state_dict. state["network"] holds the weights.
    plugins: tuple[
        tuple[str, str, str], ...
    ] = ()  # The kind, name and distribution of each component from a plugin.
    data_digest: str = ""  # Of a dataset trainer's examples.
    sources: tuple[str, ...] = ()  # Of an average: its inputs' file names.


def check_finite(checkpoint: Checkpoint) -> None:
    for key, value in checkpoint.state["network"].items():
        if isinstance(value, torch.Tensor) and not value.isfinite().all():
            raise SparringError(
                f"{checkpoint.name}: {key} holds NaN or infinity at step {checkpoint.steps}, so no checkpoint was "
                "written. Earlier ones are intact. Try a lower learning rate, and check the scale of the rewards."
            )


def write_checkpoint(path: str | Path, checkpoint: Checkpoint) -> str:
    """Store a checkpoint whose weights are finite, and return the file's checksum."""
    check_finite(checkpoint)
    return write_state(path, attrs.asdict(checkpoint, recurse=False), KIND)


def read_checkpoint(path: str | Path) -> Checkpoint:
    return Checkpoint(**read_state(path, KIND))


def load_weights(
    module: nn.Module, weights: Mapping[str, Any], source: str, partial: bool = False
) -> list[str]:
    """Copy `weights` into `module`. What does not fit is an error, or with `partial` is skipped and described."""
    own = module.state_dict()
    misfits = {}
    for key in {**own, **weights}:
        if key not in weights:
            misfits[key] = f"{key} is not in the checkpoint"
        elif key not in own:
            misfits[key] = f"{key} is not in this network"
        elif isinstance(own[key], torch.Tensor) and own[key].shape != weights[key].shape:
            saved = list(weights[key].shape)
            wanted = list(own[key].shape)
            misfits[key] = f"{key} has shape {saved} in the checkpoint and {wanted} in this network"
    lines = list(misfits.values())
    if lines and not partial:
        more = f"; and {len(lines) - 3} more" if len(lines) > 3 else ""
        raise CheckpointError(f"{source} does not fit this network: {'; '.join(lines[:3])}{more}.")
    # A normaliser's count without its moments would hold fresh moments still, so it loads whole or not at all.
    broken = {key.rpartition(".")[0] for key in misfits if is_normalizer(key)}
    for key in weights:
        if key not in misfits and is_normalizer(key) and key.rpartition(".")[0] in broken:
            misfits[key] = f"{key} belongs to a normaliser that does not fit"
    module.load_state_dict(
        {key: value for key, value in weights.items() if key not in misfits}, strict=not partial
    )
    return list(misfits.values())


def is_normalizer(key: str) -> bool:
    """Whether a key of a network's state is one of an observation normaliser's running statistics."""
    *modules, leaf = key.split(".")
    return "normalizer" in modules and leaf in ("mean", "variance", "count")
