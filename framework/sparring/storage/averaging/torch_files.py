"""Plain PyTorch checkpoints: a state dict, bare or under `model_state_dict`. Read without running any of their code."""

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

ENTRY = "model_state_dict"
# Lives in a state dict's `_metadata`, which torch saves with it, so that an average gains no key.
MARK = "sparring.average"


@attrs.frozen(kw_only=True, eq=False)
class PlainCheckpoint:
    weights: State
    wrapped: bool
    metadata: State  # Each module's version, which `load_state_dict` may need.
    steps: int | None
    sources: tuple[str, ...]  # Of an average.

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with warnings.catch_warnings(action="ignore"):
                content = torch.load(path, map_location="cpu", weights_only=True)
        except Exception as error:  # Damage surfaces as almost any type.
            raise CheckpointError(
                f"{path} cannot be read: it is damaged, is not a checkpoint, or holds objects other than tensors and "
                "plain data, which are never loaded. Leave it out with --prefix or --suffix."
            ) from error
        wrapped = isinstance(content, Mapping) and ENTRY in content
        weights = content[ENTRY] if wrapped else content
        if not _is_state_dict(weights):
            raise CheckpointError(
                f"{path} is neither a state dict nor a dict with one under {ENTRY!r}."
            )
        metadata = dict(getattr(weights, "_metadata", {}))
        counters = (
            [content.get(key) for key in ("step", "steps", "global_step", "epoch")]
            if wrapped
            else []
        )
        return cls(
            weights=dict(weights),
            wrapped=wrapped,
            steps=next((counter for counter in counters if isinstance(counter, int)), None),
            sources=tuple(metadata.pop(MARK, {}).get("sources", ())),
            metadata=metadata,
        )

    def write(self, path: Path) -> None:
        weights: Any = OrderedDict(self.weights)
        weights._metadata = OrderedDict(
            self.metadata | {MARK: {"version": 1, "sources": list(self.sources)}}
        )
        buffer = io.BytesIO()  # torch hides the cause when it fails to write to a file itself.
        torch.save({ENTRY: weights} if self.wrapped else weights, buffer)
        with atomic_file(path) as file:
            file.write(buffer.getbuffer())


def _is_state_dict(weights: Any) -> bool:
    if not isinstance(weights, Mapping) or not weights:
        return False
    return all(
        isinstance(key, str) and (isinstance(value, torch.Tensor) or key.endswith("_extra_state"))
        for key, value in weights.items()
    )
