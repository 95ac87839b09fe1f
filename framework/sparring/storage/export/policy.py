"""The `onnx` exporter: a policy from the env's own observation to its own action. docs/export.md has the names."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sparring.envs.spaces.codec import native_of
from sparring.nn import Policy
from sparring.specs import ObservationSpec
from sparring.storage.export.onnx_file import write_onnx

FORMAT_VERSION = 1
EXAMPLE_ROWS = 3


def export_policy(settings: object, policy: Policy, path: Path) -> None:
    graph = GreedyPolicy(policy).eval()
    write_onnx(
        graph,
        graph.example(),
        graph.output_names(),
        path,
        metadata={"sparring_format": str(FORMAT_VERSION)},
    )


class GreedyPolicy(nn.Module):
    """What `Agent.predict` does, for a batch and in tensor operations alone."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy
        native = native_of(policy.spec)
        self.leaves = list(zip(native["observations"], policy.spec.observations, strict=True))
        self.actions = dict(_action_nodes(native["action"], "action"))

    def example(self) -> dict[str, Tensor]:
        """Every input, by name, in the order of `forward`."""
        rng = np.random.default_rng(0)
        inputs = {}
        for leaf, spec in self.leaves:
            shape = (EXAMPLE_ROWS, *leaf["shape"])
            if leaf["type"] == "one_hot":
                values = (
                    rng.integers(leaf["sizes"], size=(EXAMPLE_ROWS, len(leaf["sizes"])))
                    + leaf["starts"]
                ).reshape(shape)
            else:
                values = (rng.random(shape) * (2 if spec.dtype == "uint8" else 1)).astype(
                    spec.dtype
                )
            path = [] if list(leaf["path"]) == ["observation"] else leaf["path"]
            inputs[".".join(["observation", *map(str, path)])] = values
        if choices := self.policy.spec.actions.choices:
            inputs["action_mask"] = np.ones((EXAMPLE_ROWS, choices), bool)
        if self.policy.memory_size:
            inputs["memory"] = rng.random((EXAMPLE_ROWS, self.policy.memory_size), np.float32)
        return {name: torch.from_numpy(values) for name, values in inputs.items()}

    def output_names(self) -> list[str]:
        has_choices = bool(self.policy.spec.actions.choices)
        has_memory = bool(self.policy.memory_size)
        return [*self.actions, *["probabilities"] * has_choices, *["next_memory"] * has_memory]

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        given = iter(inputs)
        obs = [_observation(next(given), leaf, spec) for leaf, spec in self.leaves]
        mask = next(given) if self.policy.spec.actions.choices else None
        distribution, features = self.policy(obs, mask, next(given, None))
        outputs = [_action(node, *distribution.mode()) for node in self.actions.values()]
        if mask is not None:
            outputs.append(torch.cat(distribution.branches, dim=-1).exp())
        return (*outputs, features.memory) if self.policy.memory_size else tuple(outputs)


def _observation(raw: Tensor, leaf: Mapping[str, Any], spec: ObservationSpec) -> Tensor:
    if leaf["type"] == "one_hot":
        # Each position of the encoding asks one element of the observation whether it has one value.
        element = np.repeat(np.arange(len(leaf["sizes"])), leaf["sizes"])
        value = np.concatenate(
            [start + np.arange(n) for start, n in zip(leaf["starts"], leaf["sizes"], strict=True)]
        )
        raw = (
            raw.reshape(-1, len(leaf["sizes"])).index_select(1, torch.tensor(element))
            == torch.tensor(value)
        ).float()
    elif leaf.get("axes"):
        raw = raw.permute(0, *(axis + 1 for axis in leaf["axes"]))
    return raw.reshape(-1, *spec.shape)


def _action_nodes(node: Mapping[str, Any], name: str) -> Iterator[tuple[str, Mapping[str, Any]]]:
    if "parts" not in node:
        yield name, node
        return
    for index, part in enumerate(node["parts"]):
        yield from _action_nodes(part, f"{name}.{node['keys'][index] if 'keys' in node else index}")


def _action(node: Mapping[str, Any], continuous: Tensor, discrete: Tensor) -> Tensor:
    first = node["column"]
    if node["type"] == "discrete":
        return discrete[:, first] + node["start"]
    dtype = getattr(torch, node["dtype"])
    columns = slice(first, first + int(np.prod(node["shape"])))
    if node["type"] == "multi_discrete":
        values = discrete[:, columns] + torch.tensor(node["starts"])
    else:
        # Many runtimes lack float64. It is used where float32 would put a bound outside the space.
        precision = torch.float64 if dtype == torch.float64 else torch.float32
        low = torch.tensor(node["low"], dtype=precision)
        high = torch.tensor(node["high"], dtype=precision)
        values = (high + low) / 2 + (high - low) / 2 * continuous[:, columns].to(precision)
        values = values.maximum(low).minimum(high)
        values = values if dtype.is_floating_point else values.round()
    return values.to(dtype).reshape(-1, *node["shape"])
