"""From batched Actions to actions as an env takes them, and from an env's masks to flat ones."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from sparring.specs import Actions, ActionSpec

Node: TypeAlias = Mapping[str, Any]  # `sparring.envs.spaces.codec` has the format.
Decoder: TypeAlias = Callable[[Actions], list[Any]]


def decoder_for(node: Node) -> Decoder:
    """A function that gives one native action for each row of Actions."""
    if node["type"] in ("dict", "tuple"):
        parts = [decoder_for(part) for part in node["parts"]]
        if node["type"] == "tuple":
            return lambda actions: list(zip(*(part(actions) for part in parts), strict=True))
        return lambda actions: [
            dict(zip(node["keys"], values, strict=True))
            for values in zip(*(part(actions) for part in parts), strict=True)
        ]
    first = node["column"]
    if node["type"] == "discrete":
        start = node["start"]
        if start:
            return lambda actions: (actions.discrete[:, first] + start).tolist()
        return lambda actions: actions.discrete[:, first].tolist()
    batch = batch_decoder_for(node)
    return lambda actions: list(batch(actions))


def batch_decoder_for(node: Node) -> Callable[[Actions], Any]:
    """A function that gives the native actions of all rows as one batch, as a Gymnasium VectorEnv takes them."""
    if node["type"] in ("dict", "tuple"):
        parts = [batch_decoder_for(part) for part in node["parts"]]
        if node["type"] == "tuple":
            return lambda actions: tuple(part(actions) for part in parts)
        return lambda actions: {
            key: part(actions) for key, part in zip(node["keys"], parts, strict=True)
        }
    first = node["column"]
    if node["type"] == "discrete":
        return lambda actions: actions.discrete[:, first] + node["start"]
    dtype = np.dtype(node["dtype"])
    shape = (-1, *node["shape"])
    columns = slice(first, first + int(np.prod(node["shape"])))
    if node["type"] == "multi_discrete":
        starts = np.array(node["starts"])
        return lambda actions: (actions.discrete[:, columns] + starts).astype(dtype).reshape(shape)
    low = np.array(node["low"])
    high = np.array(node["high"])
    middle = (high + low) / 2
    reach = (high - low) / 2

    def scale(actions: Actions) -> np.ndarray:
        values = np.minimum(np.maximum(middle + reach * actions.continuous[:, columns], low), high)
        return (values if dtype.kind == "f" else np.rint(values)).astype(dtype).reshape(shape)

    return scale


def flat_mask(mask: Any, spec: ActionSpec, node: Node | None) -> np.ndarray:
    """A mask [choices], from one array or from masks nested as the action space is. Raises ValueError."""
    if type(mask) is not np.ndarray or mask.ndim != 1:
        mask = np.concatenate([np.zeros(0, bool), *_pieces(mask, node)])
    if len(mask) != spec.choices or mask.dtype.kind not in "biuf":
        raise ValueError(
            f"the action mask must be {spec.choices} zeros and ones, not {len(mask)} of {mask.dtype}"
        )
    return mask


def _pieces(mask: Any, node: Node | None) -> list[np.ndarray]:
    if mask is None:  # The mask of a continuous part.
        return []
    if isinstance(mask, Mapping) and node is not None and node["type"] == "dict":
        named = zip(node["keys"], node["parts"], strict=True)
        return [piece for key, part in named for piece in _pieces(mask.get(key), part)]
    if isinstance(mask, tuple | list) and not all(np.isscalar(entry) for entry in mask):
        parts = (
            node["parts"] if node is not None and node["type"] == "tuple" else [None] * len(mask)
        )
        return [
            piece
            for entry, part in zip(mask, parts, strict=False)
            for piece in _pieces(entry, part)
        ]
    return [np.ravel(mask)]


def stuck(mask: np.ndarray, spec: ActionSpec) -> np.ndarray:
    """For each row of a mask [agents, choices], whether some branch allows nothing."""
    if len(spec.branches) == 1:
        return np.logical_not(mask.any(axis=1))
    return np.logical_not(
        np.logical_or.reduceat(mask, np.cumsum((0, *spec.branches[:-1])), axis=1).all(axis=1)
    )
