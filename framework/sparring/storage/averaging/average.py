"""The equal-weight mean of several checkpoints' weights."""

import contextlib
import logging
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

import attrs
import torch

from sparring.errors import CheckpointError, InputError
from sparring.specs import State
from sparring.storage.averaging.sources import matching_files, oldest_first, read_any
from sparring.storage.averaging.torch_files import PlainCheckpoint
from sparring.storage.checkpoint import Checkpoint, is_normalizer, write_checkpoint
from sparring.storage.layout import SUFFIX

logger = logging.getLogger("sparring")

Source: TypeAlias = str | os.PathLike[str]
FOREIGN_AVERAGES = (
    "averaged_",
    "average_",
    "average.",
    "averaged.",
)  # Other tools' averages carry no mark.


def average_checkpoints(
    sources: Source | Iterable[Source],
    output: Source,
    *,
    prefix: str = "",
    suffix: str = "",
    last: int | None = None,
    force: bool = False,
    name: str | None = None,
) -> list[Path]:
    """Average the checkpoints in runs, folders or files into `output`. Returns the files used, oldest first.

    `prefix` and `suffix` filter by file name, `last` keeps the newest that many, `name` picks among a run's
    trainers, and `force` allows replacing `output`.
    """
    output = Path(output)
    if last is not None and last < 1:
        raise InputError(f"--last must be at least 1, not {last}.")
    if output.is_dir():
        raise InputError(f"{output} is a folder. Give --output a file name.")
    if output.exists() and not force:
        raise InputError(f"{output} exists. Choose another --output, or replace it with --force.")
    paths = (
        [Path(sources)]
        if isinstance(sources, str | os.PathLike)
        else [Path(source) for source in sources]
    )
    files = [
        path for path in matching_files(paths, prefix, suffix, name) if _is_input(path, output)
    ]

    mean: _Mean | None = None
    for path in reversed(oldest_first(files)):
        checkpoint = read_any(path)
        if checkpoint.sources:
            logger.info("Leaving out %s, which is an average itself.", path)
        elif name is not None and getattr(checkpoint, "name", None) != name:
            raise CheckpointError(f"{path} is not a checkpoint of the trainer {name!r}.")
        elif mean is None:
            mean = _Mean(path, checkpoint)
        else:
            mean.add(path, checkpoint)
        del checkpoint  # Before the next is read, so that only one is ever in memory.
        if mean is not None and len(mean.paths) == last:
            break
    if mean is None:
        raise CheckpointError(
            "There is nothing to average: no source matches, apart from earlier averages."
        )
    if last is not None and len(mean.paths) < last:
        logger.warning(
            "Only %d of the %d checkpoints asked for exist. Averaging those.", len(mean.paths), last
        )
    mean.write(output)
    return mean.paths


def _is_input(path: Path, output: Path) -> bool:
    if output.exists() and path.samefile(output):
        is_original = False
        with contextlib.suppress(CheckpointError):
            is_original = not read_any(path).sources and not path.name.startswith(FOREIGN_AVERAGES)
        if is_original:
            raise InputError(
                f"{output} is one of the checkpoints to average. Choose another --output."
            )
        return False
    if path.suffix != SUFFIX and path.name.startswith(FOREIGN_AVERAGES):
        logger.info("Leaving out %s, which is named as an average.", path)
        return False
    return True


class _Mean:
    """A running sum, fed from the newest checkpoint back. What is not averaged stays as the newest has it."""

    def __init__(self, path: Path, newest: Checkpoint | PlainCheckpoint) -> None:
        self.paths = [path]
        self._ours = isinstance(newest, Checkpoint)
        weights = _weights(path, newest)
        self._forms = {key: _form(value) for key, value in weights.items()}
        self._dtypes = {
            key: value.dtype
            for key, value in weights.items()
            if _is_continuous(value) and not (self._ours and is_normalizer(key))
        }
        self._values = {
            key: _widened(value) if key in self._dtypes else value for key, value in weights.items()
        }
        self._template: Checkpoint | PlainCheckpoint = (
            attrs.evolve(newest, state={})
            if isinstance(newest, Checkpoint)
            else attrs.evolve(newest, weights={})
        )

    def add(self, path: Path, checkpoint: Checkpoint | PlainCheckpoint) -> None:
        newest = self.paths[-1]
        if isinstance(checkpoint, Checkpoint) != self._ours:
            raise CheckpointError(
                f"{path} and {newest} cannot be averaged: only one is a Sparring checkpoint."
            )
        weights = _weights(path, checkpoint)
        for key in {**self._forms, **weights}:
            if key not in weights or key not in self._forms:
                has, lacks = (path, newest) if key in weights else (newest, path)
                raise CheckpointError(
                    f"{key} is in {has} but not in {lacks}. Only like networks can be averaged."
                )
            if _form(weights[key]) != self._forms[key]:
                raise CheckpointError(
                    f"{key} is {_form(weights[key])} in {path}, but {self._forms[key]} in {newest}."
                )
        for key in self._dtypes:
            total = self._values[key]
            value = _widened(weights[key])
            infinite = (
                total.isinf() | value.isinf()
            )  # Sound only as a constant, as in an attention mask.
            if not torch.equal(total[infinite], value[infinite]):
                raise CheckpointError(
                    f"{key} holds infinity in {path if value.isinf().any() else newest}."
                )
            total += value
        self.paths.insert(0, path)

    def write(self, output: Path) -> None:
        weights = self._values
        for key, dtype in self._dtypes.items():
            weights[key] = (weights[key] / len(self.paths)).to(dtype)
        sources = tuple(path.name for path in self.paths)
        if isinstance(self._template, Checkpoint):
            state = {"steps": self._template.steps, "network": weights}
            prefix = self._template.policy_prefix and _uncompiled(self._template.policy_prefix)
            write_checkpoint(
                output,
                attrs.evolve(self._template, state=state, sources=sources, policy_prefix=prefix),
            )
        else:
            metadata = {_uncompiled(key): value for key, value in self._template.metadata.items()}
            attrs.evolve(self._template, weights=weights, sources=sources, metadata=metadata).write(
                output
            )


def _weights(path: Path, checkpoint: Checkpoint | PlainCheckpoint) -> State:
    weights: State = {}
    for key, value in (
        checkpoint.state["network"] if isinstance(checkpoint, Checkpoint) else checkpoint.weights
    ).items():
        if _uncompiled(key) in weights:
            raise CheckpointError(
                f"{path} holds {_uncompiled(key)} twice, with and without _orig_mod."
            )
        if isinstance(value, torch.Tensor) and (
            value.layout != torch.strided or value.is_quantized or value.is_meta
        ):
            raise CheckpointError(f"{key} in {path} is not a dense tensor, and cannot be averaged.")
        if _is_continuous(value) and value.isnan().any():
            raise CheckpointError(f"{key} holds NaN in {path}. Leave that file out.")
        weights[_uncompiled(key)] = value
    return weights


def _uncompiled(key: str) -> str:
    """torch.compile wraps a module, at any depth, under the name _orig_mod."""
    return ".".join(part for part in key.split(".") if part != "_orig_mod")


def _is_continuous(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and (value.is_floating_point() or value.is_complex())


def _widened(tensor: torch.Tensor) -> torch.Tensor:
    """Always a copy: tied weights share memory, and would be summed into twice."""
    wide = torch.complex128 if tensor.is_complex() else torch.float64
    return tensor.detach().to(wide, copy=True, memory_format=torch.contiguous_format)


def _form(value: Any) -> str:
    """What must agree between inputs. Precision need not."""
    if not isinstance(value, torch.Tensor):
        return "not a tensor"
    kind = "complex" if value.is_complex() else "float" if value.is_floating_point() else "integer"
    return f"{kind} of shape {list(value.shape)}"
