"""The `onnx` exporter: a policy from the env's own observation to its own action.

A `space` in this file is the plain-data description of one of the env's spaces, in the format that
`sparring.envs.spaces.native` defines. docs/how-to/export.md names the file's inputs and outputs.
"""

import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from sparring.envs.spaces.native import native_of
from sparring.nn import Policy
from sparring.specs import ObservationSpec
from sparring.storage.export.onnx_file import write_onnx

FORMAT_VERSION = 1
EXAMPLE_ROWS = 3

_Space: TypeAlias = Mapping[str, Any]


def export_policy(settings: object, policy: Policy, path: Path) -> None:
    """Write a policy's most likely actions as an ONNX file. This exporter has no settings."""
    export_with_extras(policy, path, None, {})


def export_with_extras(
    policy: Policy, path: Path, value: nn.Module | None, temperatures: Mapping[int, float]
) -> None:
    """Do the same, with an output `value` and with the temperatures of levels, where given."""
    module = GreedyPolicy(policy, value).eval()
    metadata = {"sparring_format": str(FORMAT_VERSION)}
    if temperatures:
        metadata["sparring_levels"] = json.dumps(temperatures)
    write_onnx(module, module.example_inputs(), module.output_names(), path, metadata=metadata)


class GreedyPolicy(nn.Module):
    """What `Agent.predict` does, for a batch and in tensor operations alone."""

    def __init__(self, policy: Policy, value: nn.Module | None = None) -> None:
        super().__init__()
        self.policy = policy
        self.value = value
        native = native_of(policy.spec)
        self.observations = list(zip(native["observations"], policy.spec.observations, strict=True))
        self.actions = dict(_flatten_actions(native["action"], "action"))

    def example_inputs(self) -> dict[str, Tensor]:
        """A few rows of every input, by name, in the order of `forward`."""
        rng = np.random.default_rng(0)
        inputs = {}
        for space, spec in self.observations:
            inputs[_input_name(space)] = _example_observation(space, spec, rng)
        if choices := self.policy.spec.actions.choices:
            inputs["action_mask"] = np.ones((EXAMPLE_ROWS, choices), bool)
        if self.policy.memory_size:
            inputs["memory"] = rng.random((EXAMPLE_ROWS, self.policy.memory_size), np.float32)
        return {name: torch.from_numpy(values) for name, values in inputs.items()}

    def output_names(self) -> list[str]:
        """The name of every output, in the order of `forward`."""
        names = list(self.actions)
        if self.policy.spec.actions.choices:
            names.append("probabilities")
        if self.policy.memory_size:
            names.append("next_memory")
        if self.value is not None:
            names.append("value")
        return names

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """Take the observations, then the mask and the memory where the policy has them."""
        remaining = iter(inputs)
        obs = [_encode(next(remaining), space, spec) for space, spec in self.observations]
        mask = next(remaining) if self.policy.spec.actions.choices else None
        memory = next(remaining, None)

        distribution, features = self.policy(obs, mask, memory)

        outputs = [_decode(space, *distribution.mode()) for space in self.actions.values()]
        if mask is not None:
            outputs.append(torch.cat(distribution.branches, dim=-1).exp())
        if self.policy.memory_size:
            outputs.append(features.memory)
        if self.value is not None:
            outputs.append(self.value(obs, mask))
        return tuple(outputs)


def _input_name(space: _Space) -> str:
    """`observation`, followed by the keys that lead to this part of it."""
    keys = [str(key) for key in space["path"]]
    if keys == ["observation"]:
        return "observation"
    return ".".join(["observation", *keys])


def _example_observation(
    space: _Space, spec: ObservationSpec, rng: np.random.Generator
) -> np.ndarray:
    shape = (EXAMPLE_ROWS, *space["shape"])
    if space["type"] == "one_hot":
        sizes = space["sizes"]
        values = rng.integers(sizes, size=(EXAMPLE_ROWS, len(sizes))) + space["starts"]
        return values.reshape(shape)
    limit = 2 if spec.dtype == "uint8" else 1  # Below 1, every byte would be 0.
    return (rng.random(shape) * limit).astype(spec.dtype)


def _encode(raw: Tensor, space: _Space, spec: ObservationSpec) -> Tensor:
    """Turn one part of the env's observation into the policy's input, `[batch, *spec.shape]`."""
    if space["type"] == "one_hot":
        raw = _one_hot(raw, space["sizes"], space["starts"])
    elif space.get("axes"):
        raw = raw.permute(0, *(axis + 1 for axis in space["axes"]))
    return raw.reshape(-1, *spec.shape)


def _one_hot(raw: Tensor, sizes: list[int], starts: list[int]) -> Tensor:
    """Each position of the encoding asks whether one element of `raw` has one value."""
    element = np.repeat(np.arange(len(sizes)), sizes)
    ranges = [start + np.arange(size) for start, size in zip(starts, sizes, strict=True)]
    value = np.concatenate(ranges)
    repeated = raw.reshape(-1, len(sizes)).index_select(1, torch.tensor(element))
    return (repeated == torch.tensor(value)).float()


def _flatten_actions(space: _Space, name: str) -> Iterator[tuple[str, _Space]]:
    """The innermost parts of a nested action space, under names such as `action.keys.0`."""
    if "parts" not in space:
        yield name, space
        return
    for index, part in enumerate(space["parts"]):
        key = space["keys"][index] if "keys" in space else index
        yield from _flatten_actions(part, f"{name}.{key}")


def _decode(space: _Space, continuous: Tensor, discrete: Tensor) -> Tensor:
    """Turn the policy's actions into one part of the env's action, `[batch, *shape]`."""
    first = space["column"]
    if space["type"] == "discrete":
        return discrete[:, first] + space["start"]

    dtype = getattr(torch, space["dtype"])
    columns = slice(first, first + math.prod(space["shape"]))
    if space["type"] == "multi_discrete":
        values = discrete[:, columns] + torch.tensor(space["starts"])
    else:
        # Many runtimes lack float64. It is used where float32 would put a bound outside the space.
        precision = torch.float64 if dtype == torch.float64 else torch.float32
        low = torch.tensor(space["low"], dtype=precision)
        high = torch.tensor(space["high"], dtype=precision)
        values = (high + low) / 2 + (high - low) / 2 * continuous[:, columns].to(precision)
        values = values.maximum(low).minimum(high)
        if not dtype.is_floating_point:
            values = values.round()
    return values.to(dtype).reshape(-1, *space["shape"])
