"""Plain PyTorch checkpoints, which are read without running any of their code."""

import io
import warnings
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import attrs
import torch

from sparring.errors import CheckpointError
from sparring.specs import State
from sparring.storage.atomic import atomic_file

_WEIGHTS_KEY = "model_state_dict"
_STEP_KEYS = ("step", "steps", "global_step", "epoch")
# An average is marked in its state dict's `_metadata`, which torch saves, so that it gains no key.
_AVERAGE_MARK = "sparring.average"


@attrs.frozen(kw_only=True, eq=False)
class PlainCheckpoint:
    """A file from `torch.save` that holds a state dict, bare or under `model_state_dict`.

    Attributes:
        weights: The state dict.
        wrapped: Whether it lies under `model_state_dict`.
        metadata: Each module's version, which `load_state_dict` may need.
        steps: The step or epoch that is stored beside a wrapped state dict, if any is.
        sources: For an average, the names of the files that were averaged.
    """

    weights: State
    wrapped: bool
    metadata: State
    steps: int | None
    sources: tuple[str, ...]

    @classmethod
    def read(cls, path: Path) -> Self:
        """Load a file onto the CPU, or raise a `CheckpointError`."""
        try:
            with warnings.catch_warnings(action="ignore"):
                content = torch.load(path, map_location="cpu", weights_only=True)
        except Exception as error:  # Damage surfaces as almost any type.
            raise CheckpointError(
                f"{path} cannot be read: it is damaged, is not a checkpoint, or holds objects "
                "other than tensors and plain data, which are never loaded. Leave it out with "
                "--prefix or --suffix."
            ) from error

        wrapped = isinstance(content, Mapping) and _WEIGHTS_KEY in content
        weights = content[_WEIGHTS_KEY] if wrapped else content
        if not _is_state_dict(weights):
            raise CheckpointError(
                f"{path} is neither a state dict nor a dict with one under {_WEIGHTS_KEY!r}."
            )

        metadata = dict(getattr(weights, "_metadata", {}))
        mark = metadata.pop(_AVERAGE_MARK, {})
        return cls(
            weights=dict(weights),
            wrapped=wrapped,
            metadata=metadata,
            steps=_stored_steps(content) if wrapped else None,
            sources=tuple(mark.get("sources", ())),
        )

    def write(self, path: Path) -> None:
        """Store the weights, wrapped if they came so, and marked as an average of `sources`."""
        mark = {"version": 1, "sources": list(self.sources)}
        weights: Any = OrderedDict(self.weights)
        weights._metadata = OrderedDict(self.metadata | {_AVERAGE_MARK: mark})
        content = {_WEIGHTS_KEY: weights} if self.wrapped else weights

        buffer = io.BytesIO()  # torch hides the cause when it fails to write to a file itself.
        torch.save(content, buffer)
        with atomic_file(path) as file:
            file.write(buffer.getbuffer())


def _is_state_dict(weights: Any) -> bool:
    if not isinstance(weights, Mapping) or not weights:
        return False
    return all(
        isinstance(key, str) and (isinstance(value, torch.Tensor) or key.endswith("_extra_state"))
        for key, value in weights.items()
    )


def _stored_steps(content: Mapping[str, Any]) -> int | None:
    for key in _STEP_KEYS:
        if isinstance(content.get(key), int):
            return content[key]
    return None
