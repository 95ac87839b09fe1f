"""Summing the weights of like networks, one checkpoint at a time."""

from pathlib import Path
from typing import Any

import attrs
import torch

from sparring.errors import CheckpointError
from sparring.specs import State
from sparring.storage.averaging.torch_files import PlainCheckpoint
from sparring.storage.checkpoint import Checkpoint, is_normalizer, write_checkpoint
from sparring.storage.encoding import is_dense


class WeightMean:
    """A running sum of weights, to which checkpoints are added from the newest backwards.

    Whatever is not averaged stays as the newest checkpoint has it.

    Args:
        path: The file of the newest checkpoint.
        newest: Its contents.

    Attributes:
        paths: The files that have been summed, oldest first.
    """

    def __init__(self, path: Path, newest: Checkpoint | PlainCheckpoint) -> None:
        self.paths = [path]
        self._is_sparring = isinstance(newest, Checkpoint)
        weights = _checked_weights(path, newest)
        self._forms = {key: _form(value) for key, value in weights.items()}

        self._values: State = {}  # A sum for each averaged key, and the newest value for the rest.
        self._averaged: dict[str, torch.dtype] = {}  # The dtype to give each sum back in.
        for key, value in weights.items():
            is_statistic = self._is_sparring and is_normalizer(key)
            if _is_continuous(value) and not is_statistic:
                self._values[key] = _in_double_precision(value)
                self._averaged[key] = value.dtype
            else:
                self._values[key] = value

        # The output is a copy of this. It lacks the weights, so that their memory can be freed.
        self._template: Checkpoint | PlainCheckpoint
        if isinstance(newest, Checkpoint):
            self._template = attrs.evolve(newest, state={})
        else:
            self._template = attrs.evolve(newest, weights={})

    def add(self, path: Path, checkpoint: Checkpoint | PlainCheckpoint) -> None:
        """Add an older checkpoint, or raise a `CheckpointError` if it is unlike the newest."""
        newest = self.paths[-1]
        if isinstance(checkpoint, Checkpoint) != self._is_sparring:
            raise CheckpointError(
                f"{path} and {newest} cannot be averaged: only one is a Sparring checkpoint."
            )
        weights = _checked_weights(path, checkpoint)
        self._check_same_network(path, weights)

        for key in self._averaged:
            total = self._values[key]
            value = _in_double_precision(weights[key])
            # Infinity is allowed only where all inputs agree on it, as in an attention mask.
            infinite = total.isinf() | value.isinf()
            if not torch.equal(total[infinite], value[infinite]):
                culprit = path if value.isinf().any() else newest
                raise CheckpointError(f"{key} holds infinity in {culprit}.")
            total += value
        self.paths.insert(0, path)

    def write(self, output: Path) -> None:
        """Write the mean in the format of the inputs. This uses up the sums, so call it once."""
        weights = self._values
        for key, dtype in self._averaged.items():
            weights[key] = (weights[key] / len(self.paths)).to(dtype)
        sources = tuple(path.name for path in self.paths)

        template = self._template
        if isinstance(template, Checkpoint):
            state = {"steps": template.steps, "network": weights}
            prefix = template.policy_prefix
            if prefix is not None:
                prefix = _uncompiled(prefix)
            average = attrs.evolve(template, state=state, sources=sources, policy_prefix=prefix)
            write_checkpoint(output, average)
        else:
            metadata = {_uncompiled(key): value for key, value in template.metadata.items()}
            plain = attrs.evolve(template, weights=weights, sources=sources, metadata=metadata)
            plain.write(output)

    def _check_same_network(self, path: Path, weights: State) -> None:
        newest = self.paths[-1]
        for key in {**self._forms, **weights}:
            if key not in weights:
                raise _missing_key(key, present_in=newest, absent_from=path)
            if key not in self._forms:
                raise _missing_key(key, present_in=path, absent_from=newest)
            form = _form(weights[key])
            if form != self._forms[key]:
                raise CheckpointError(
                    f"{key} is {form} in {path}, but {self._forms[key]} in {newest}."
                )


def _missing_key(key: str, present_in: Path, absent_from: Path) -> CheckpointError:
    return CheckpointError(
        f"{key} is in {present_in} but not in {absent_from}. Only like networks can be averaged."
    )


def _checked_weights(path: Path, checkpoint: Checkpoint | PlainCheckpoint) -> State:
    """A checkpoint's weights, under the keys that they have without `torch.compile`."""
    if isinstance(checkpoint, Checkpoint):
        saved = checkpoint.state["network"]
    else:
        saved = checkpoint.weights

    weights: State = {}
    for saved_key, value in saved.items():
        key = _uncompiled(saved_key)
        if key in weights:
            raise CheckpointError(f"{path} holds {key} twice, with and without _orig_mod.")
        if isinstance(value, torch.Tensor) and (not is_dense(value) or value.is_meta):
            raise CheckpointError(
                f"{saved_key} in {path} is not a dense tensor, and cannot be averaged."
            )
        if _is_continuous(value) and value.isnan().any():
            raise CheckpointError(f"{saved_key} holds NaN in {path}. Leave that file out.")
        weights[key] = value
    return weights


def _uncompiled(key: str) -> str:
    """Drop `_orig_mod`, the name under which `torch.compile` wraps a module at any depth."""
    return ".".join(part for part in key.split(".") if part != "_orig_mod")


def _is_continuous(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and (value.is_floating_point() or value.is_complex())


def _in_double_precision(tensor: torch.Tensor) -> torch.Tensor:
    """This always copies. Tied weights share memory, and would otherwise be added to twice."""
    dtype = torch.complex128 if tensor.is_complex() else torch.float64
    return tensor.detach().to(dtype, copy=True, memory_format=torch.contiguous_format)


def _form(value: Any) -> str:
    """Describe what must agree between inputs: the kind of number and the shape, not precision."""
    if not isinstance(value, torch.Tensor):
        return "not a tensor"
    if value.is_complex():
        kind = "complex"
    elif value.is_floating_point():
        kind = "float"
    else:
        kind = "integer"
    return f"{kind} of shape {list(value.shape)}"
