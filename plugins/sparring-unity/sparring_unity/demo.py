"""The `demo` reader: what Unity's Demonstration Recorder writes."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sparring.errors import InputError
from sparring.storage import DemoEpisode
from sparring_unity.behaviors import Behavior
from sparring_unity.messages import Brain, DemoHeader, DemoRecord, MalformedError, Message, parse

BRAIN_OFFSET = 33
VERSIONS = (0, 1)


def read_demo(settings: object, path: Path) -> list[DemoEpisode]:
    try:
        return list(_episodes(path.read_bytes()))
    except (MalformedError, InputError) as error:
        raise InputError(
            f"{path} is not a usable Unity demonstration: {str(error).rstrip('.')}. Record it again, and stop Play "
            "before you copy the file."
        ) from error


def _episodes(data: bytes) -> Iterator[DemoEpisode]:
    header, _ = _read(DemoHeader, data, 0)
    if header.version not in VERSIONS:
        raise MalformedError(f"its format has version {header.version}, and only 0 and 1 are known")
    if header.steps < 2:
        raise MalformedError("it holds no complete step")
    brain, position = _read(Brain, data, BRAIN_OFFSET)
    behavior = None
    episode = []
    for left in reversed(
        range(header.steps)
    ):  # By count, since a copy of the header follows the last record.
        record, position = _read(DemoRecord, data, position)
        if behavior is None:  # A file too old to have dimension properties has its channels last.
            is_old = not any(
                observation.dimension_properties for observation in record.info.observations
            )
            behavior = Behavior(brain, record.info, channels_last=is_old)
        episode.append(record)
        if record.info.done or not left:
            if len(episode) > 1:
                yield _episode(behavior, episode)
            episode = []


def _episode(behavior: Behavior, records: Sequence[Message]) -> DemoEpisode:
    """A record holds the action that led to its observation, so each observation's own action is in the next."""
    infos = [each.info for each in records]
    actions = [each.action for each in records[1:]]
    spec = behavior.spec.actions
    continuous = [
        _floats(action.continuous or action.old_values)[: spec.continuous] for action in actions
    ]
    discrete = [
        (action.discrete or _floats(action.old_values))[: len(spec.branches)] for action in actions
    ]
    if {len(row) for row in continuous} != {spec.continuous} or {len(row) for row in discrete} != {
        len(spec.branches)
    }:
        raise MalformedError("a record has fewer actions than its behavior")
    return DemoEpisode(
        behavior.observations(infos),
        continuous=np.clip(continuous, -1, 1),  # A heuristic may give more, and a policy cannot.
        discrete=np.array(discrete),
        masks=behavior.mask(infos[:-1]),
        rewards=behavior.rewards(infos[1:]).sum(0),
        terminated=infos[-1].done and not infos[-1].max_step_reached,
        branches=spec.branches,
    )


def _floats(data: bytes) -> np.ndarray:
    return np.frombuffer(data, "<f4", len(data) // 4)


def _read(kind: Any, data: bytes, position: int) -> tuple[Message, int]:
    """The message that follows the varint length at `position`, and where it ends."""
    size = 0
    for count, byte in enumerate(data[position : position + 5]):
        size |= (byte & 0x7F) << 7 * count
        start = position + count + 1
        if byte < 0x80:
            if start + size <= len(data):
                return parse(kind, data[start : start + size]), start + size
            break
    raise MalformedError(f"it is cut short or damaged at byte {position:,}")
