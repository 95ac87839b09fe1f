"""Many observations in, for a policy that is used without its env."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sparring.envs.spaces.codec import Codec
from sparring.envs.spaces.native import game_of, has_sequence, native_of
from sparring.envs.spaces.observations import ObservationBuffer
from sparring.errors import InputError
from sparring.specs import Observations


def row_of(batch: Any, row: int) -> Any:
    """Return one copy's part of a batch, which is nested as one copy's value is."""
    if isinstance(batch, Mapping):
        return {key: row_of(part, row) for key, part in batch.items()}
    if isinstance(batch, tuple):
        return tuple(row_of(part, row) for part in batch)
    return batch[row]


def masks_in(infos: Any) -> Sequence[Any] | None:
    """Each row's `action_mask`, from a vector env's info or from a list of infos."""
    if infos is None:
        return None
    if isinstance(infos, Mapping):
        masks = infos.get("action_mask")
        if masks is None or "_action_mask" not in infos:
            return masks
        pairs = zip(masks, infos["_action_mask"], strict=True)
        return [mask if is_given else None for mask, is_given in pairs]
    if not isinstance(infos, Sequence) or not all(isinstance(each, Mapping) for each in infos):
        raise InputError("infos must be the env's dict, or a list of them. Pass masks as masks=...")
    return [info.get("action_mask") for info in infos]


def encode_rows(
    codec: Codec, observations: Any, masks: Any
) -> tuple[Observations, np.ndarray | None]:
    """Do as `codec.encode` does, for a vector env's batch or for a list of observations."""
    count = _count_rows(observations)
    if masks is None and (obs := _encode_at_once(codec, observations, count)):
        return obs, None
    if masks is not None and _count_rows(masks) != count:
        raise InputError(f"There are {count} observations, and {_count_rows(masks)} masks.")

    rows = []
    for row in range(count):
        mask = None if masks is None else row_of(masks, row)
        try:
            rows.append(codec.encode(row_of(observations, row), mask))
        except (InputError, IndexError) as error:
            raise InputError(f"Row {row} of a batch of {count}: {error}") from error

    row_obs, row_masks = zip(*rows, strict=True)
    obs = tuple(map(np.concatenate, zip(*row_obs, strict=True)))
    if all(mask is None for mask in row_masks):
        return obs, None
    everything = np.ones((1, codec.spec.actions.choices), bool)
    return obs, np.concatenate([everything if mask is None else mask for mask in row_masks])


def _count_rows(batch: Any) -> int:
    while isinstance(batch, Mapping | tuple) and batch:
        batch = next(iter(batch.values() if isinstance(batch, Mapping) else batch))
    is_sized = isinstance(batch, list) or getattr(batch, "ndim", 0) > 0
    if not is_sized or not len(batch):
        raise InputError(
            "A batch must be arrays with a row for each observation, or a list of observations, "
            "and may not be empty. For a single observation, use predict."
        )
    return len(batch)


def _encode_at_once(codec: Codec, batch: Any, count: int) -> Observations | None:
    """The quick way, for sound arrays without masks. With None, each row is to be looked at."""
    native = native_of(codec.spec)
    is_special = codec.spec.native is None or game_of(codec.spec) or native["mask"] is not None
    if isinstance(batch, list) or is_special or has_sequence(codec.spec):
        return None
    buffer = ObservationBuffer(codec.spec.observations, native["observations"], count)
    try:
        buffer.put_batch(batch, np.arange(count))
        obs = buffer.take(count)
    except (ValueError, TypeError):
        return None
    return obs if all(np.isfinite(part).all() for part in obs) else None
