"""Encoding the actions of many agents, without a message object for each.

An encoded message is a row of encoded fields, so each field can be prepared in its quickest way.
"""

import functools

import numpy as np

from sparring.envs import Actions
from sparring_unity.messages import Action

REMEMBERED_CHOICES = 4096  # Combinations of one choice for each branch.


def encode_actions(actions: Actions, with_old_values: bool) -> list[bytes]:
    """Encode one `Action` for each agent.

    Args:
        actions: One row for each agent.
        with_old_values: Whether to fill the field that players from before hybrid actions read. It
            is one list of floats, whichever kind of action they have.
    """
    fields = []
    if with_old_values:
        values = actions.continuous if actions.continuous.size else actions.discrete
        fields.append(_encode_floats("old_values", values))
    if actions.continuous.size:
        fields.append(_encode_floats("continuous", actions.continuous))
    if actions.discrete.size:
        fields.append([_encode_choices(*row) for row in actions.discrete.tolist()])
    return [b"".join(parts) for parts in zip(*fields, strict=True)]


def _encode_floats(field: str, rows: np.ndarray) -> list[bytes]:
    """Encode each of `rows`, which is `[agents, values]`, as this field of an `Action`."""
    data = rows.astype("<f4", copy=False).tobytes()
    size = len(data) // len(rows)
    prefix = _prefix(field, size)
    return [prefix + data[start : start + size] for start in range(0, len(data), size)]


@functools.cache
def _prefix(field: str, size: int) -> bytes:
    """The field's number and length, which stand before its `size` bytes."""
    content = bytes(size)
    return Action(**{field: content}).SerializeToString().removesuffix(content)


@functools.lru_cache(REMEMBERED_CHOICES)
def _encode_choices(*choices: int) -> bytes:
    return Action(discrete=choices).SerializeToString()
