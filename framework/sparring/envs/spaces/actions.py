"""From batched `Actions` to actions as an env takes them.

A decoder is built once from a node of the action space (see `native`), and called at every step.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from sparring.envs.spaces.native import Node
from sparring.specs import Actions, ActionSpec

# Gives a list with one native action for each row.
Decoder: TypeAlias = Callable[[Actions], list[Any]]
# Gives the native actions of all rows as one batch, nested as a single action is.
BatchDecoder: TypeAlias = Callable[[Actions], Any]


def decoder_for(node: Node) -> Decoder:
    """Build the function that gives one native action for each row of `Actions`."""
    if node["type"] in ("dict", "tuple"):
        return _container_decoder(node)
    if node["type"] == "discrete":
        column = node["column"]
        start = node["start"]
        if start:
            return lambda actions: (actions.discrete[:, column] + start).tolist()
        return lambda actions: actions.discrete[:, column].tolist()
    decode_batch = batch_decoder_for(node)
    return lambda actions: list(decode_batch(actions))


def _container_decoder(node: Node) -> Decoder:
    parts = [decoder_for(part) for part in node["parts"]]

    def decode(actions: Actions) -> list[Any]:
        columns = [part(actions) for part in parts]
        rows = zip(*columns, strict=True)
        if node["type"] == "tuple":
            return list(rows)
        return [dict(zip(node["keys"], row, strict=True)) for row in rows]

    return decode


def batch_decoder_for(node: Node) -> BatchDecoder:
    """Build the function that gives all rows of `Actions` as a Gymnasium `VectorEnv` takes them."""
    if node["type"] in ("dict", "tuple"):
        return _container_batch_decoder(node)
    first = node["column"]
    if node["type"] == "discrete":
        return lambda actions: actions.discrete[:, first] + node["start"]

    columns = slice(first, first + int(np.prod(node["shape"])))
    dtype = np.dtype(node["dtype"])
    shape = (-1, *node["shape"])
    if node["type"] == "multi_discrete":
        starts = np.array(node["starts"])
        return lambda actions: (actions.discrete[:, columns] + starts).astype(dtype).reshape(shape)

    low = np.array(node["low"])
    high = np.array(node["high"])
    middle = (high + low) / 2
    half_range = (high - low) / 2

    def decode_box(actions: Actions) -> np.ndarray:
        values = middle + half_range * actions.continuous[:, columns]
        values = np.minimum(np.maximum(values, low), high)
        if dtype.kind != "f":
            values = np.rint(values)
        return values.astype(dtype).reshape(shape)

    return decode_box


def _container_batch_decoder(node: Node) -> BatchDecoder:
    parts = [batch_decoder_for(part) for part in node["parts"]]

    def decode(actions: Actions) -> Any:
        batches = [part(actions) for part in parts]
        if node["type"] == "tuple":
            return tuple(batches)
        return dict(zip(node["keys"], batches, strict=True))

    return decode


def encode_batch(node: Node, batch: Any, spec: ActionSpec, count: int) -> Actions:
    """Turn `count` native actions, nested as a single one is, into `Actions`.

    A continuous action beyond its bounds is clipped, as it would be on its way to the env.
    """
    continuous = np.zeros((count, spec.continuous), np.float32)
    discrete = np.zeros((count, len(spec.branches)), np.int64)
    actions = Actions(continuous, discrete)
    _encode_into(actions, node, batch)
    return actions


def _encode_into(actions: Actions, node: Node, batch: Any) -> None:
    if "parts" in node:
        keys = node.get("keys", range(len(node["parts"])))
        for key, part in zip(keys, node["parts"], strict=True):
            _encode_into(actions, part, batch[key])
        return

    values = np.reshape(batch, (len(actions.discrete), -1))
    columns = slice(node["column"], node["column"] + values.shape[1])
    if node["type"] != "box":
        actions.discrete[:, columns] = values - node.get("starts", node.get("start"))
        return
    low = np.array(node["low"])
    high = np.array(node["high"])
    half_range = np.where(high > low, (high - low) / 2, 1)
    actions.continuous[:, columns] = ((values - (high + low) / 2) / half_range).clip(-1, 1)
