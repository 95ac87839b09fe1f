"""From an env's action masks to flat ones, which have all branches side by side."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sparring.envs.spaces.native import Node
from sparring.envs.spaces.numbers import shown
from sparring.specs import ActionSpec


def flat_mask(mask: Any, spec: ActionSpec, node: Node | None) -> np.ndarray:
    """Return a mask `[choices]`, from one array or from masks nested as the action space is.

    Raises:
        ValueError: The mask does not hold a 0 or a 1 for each choice.
    """
    flat = mask
    if type(mask) is not np.ndarray or mask.ndim != 1:
        pieces = _mask_pieces(mask, node)
        _check_branches(pieces, spec)
        # The empty array lets a mask without any pieces reach the check below.
        flat = np.concatenate([np.zeros(0, bool), *map(np.ravel, pieces)])
    if len(flat) != spec.choices or flat.dtype.kind not in "biuf":
        raise ValueError(
            f"the action mask must be {spec.choices} zeros and ones, and is {shown(mask)}"
        )
    if not is_binary(flat):
        stray = flat[(flat != 0) & (flat != 1)][0]
        raise ValueError(
            f"the action mask must be {spec.choices} zeros and ones, and holds {stray:g}. "
            "Give 1 for a choice that is allowed, and 0 for one that is not"
        )
    return flat


def flat_masks(masks: Any, copies: int, spec: ActionSpec, node: Node | None) -> np.ndarray:
    """Do as `flat_mask` does for a batch, whose arrays begin with the axis `copies`.

    Raises:
        ValueError: The batch does not hold a 0 or a 1 for each choice of each copy.
    """
    wanted = (copies, spec.choices)
    flat = masks
    if type(masks) is not np.ndarray or masks.shape != wanted:
        pieces = _mask_pieces(masks, node)
        shapes = " and ".join(str(list(piece.shape)) for piece in pieces) or "nothing"
        has_every_copy = all(piece.shape[:1] == (copies,) for piece in pieces)
        if not has_every_copy or sum(piece.size for piece in pieces) != copies * spec.choices:
            raise ValueError(f"the action masks must have the shape {list(wanted)}, not {shapes}")
        _check_branches([np.asarray(piece[0]) for piece in pieces], spec)
        flat = np.concatenate([piece.reshape(copies, -1) for piece in pieces], axis=1)
    if flat.dtype.kind not in "biuf" or not is_binary(flat):
        raise ValueError(
            "the action masks must hold only 1 for a choice that is allowed, "
            "and 0 for one that is not"
        )
    return flat.astype(bool, copy=False)


def is_binary(values: np.ndarray) -> bool:
    """Say whether an array holds nothing but 0 and 1."""
    if values.dtype.kind == "b":
        return True
    if values.itemsize == 1:  # For the usual int8, this takes a fifth of the time.
        return not values.tobytes().translate(None, b"\0\1")
    return np.count_nonzero(values) == np.count_nonzero(values == 1)


def allows_no_action(mask: np.ndarray, spec: ActionSpec) -> np.ndarray:
    """For each row of a mask `[agents, choices]`, say whether some branch allows nothing."""
    if len(spec.branches) == 1:
        return np.logical_not(mask.any(axis=1))
    branch_starts = np.cumsum((0, *spec.branches[:-1]))
    has_choice = np.logical_or.reduceat(mask, branch_starts, axis=1)  # [agents, branches]
    return np.logical_not(has_choice.all(axis=1))


def _mask_pieces(mask: Any, node: Node | None) -> list[np.ndarray]:
    """The arrays in a nested mask, in the order of the branches."""
    if mask is None:  # The mask of a continuous part.
        return []

    pieces = []
    if isinstance(mask, Mapping) and node is not None and node["type"] == "dict":
        for key, part in zip(node["keys"], node["parts"], strict=True):
            pieces += _mask_pieces(mask.get(key), part)
        return pieces

    if isinstance(mask, tuple | list) and not all(map(np.isscalar, mask)):
        # The mask of a MultiDiscrete space is a tuple too, but its entries have no nodes.
        parts: Sequence[Node | None] = [None] * len(mask)
        if node is not None and node["type"] == "tuple":
            parts = node["parts"]
        for entry, entry_node in zip(mask, parts, strict=False):
            pieces += _mask_pieces(entry, entry_node)
        return pieces

    return [np.asarray(mask)]


def _check_branches(pieces: Sequence[np.ndarray], spec: ActionSpec) -> None:
    """Refuse rows that have the right total length, but end in the middle of a branch."""
    if len(spec.branches) < 2:
        return
    lengths = []
    for piece in pieces:
        rows = np.atleast_2d(piece)
        lengths += [rows.shape[-1]] * int(np.prod(rows.shape[:-1]))
    ends = set(np.cumsum(lengths).tolist())
    branch_ends = set(np.cumsum(spec.branches).tolist())
    # A branch may come as several rows, such as those of a board.
    is_aligned = ends <= branch_ends or branch_ends <= ends
    if sum(lengths) == spec.choices and not is_aligned:
        raise ValueError(
            f"the action mask has parts of the lengths {shown(lengths)}, "
            f"and the branches have {shown(list(spec.branches))} choices"
        )
