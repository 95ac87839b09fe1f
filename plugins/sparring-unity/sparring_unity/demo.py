"""The demonstration reader `demo`, for the files that Unity's Demonstration Recorder writes.

Such a file is a row of messages, each after its length. A header comes first, in a space of fixed
size. The description of the behavior follows, and then one record for each step.
"""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from sparring.envs import ActionSpec
from sparring.errors import InputError
from sparring.storage import DemoEpisode
from sparring_unity.behaviors import BehaviorDecoder
from sparring_unity.demo_images import habits_of_file
from sparring_unity.messages import Brain, DemoHeader, DemoRecord, MalformedError, Message, parse

HEADER_SPACE = 33  # In bytes.
KNOWN_VERSIONS = (0, 1)
MAX_VARINT_BYTES = 5


def read_demo(settings: object, path: Path) -> list[DemoEpisode]:
    """Read the episodes of a `.demo` file.

    Args:
        settings: None, since this reader has no settings.
        path: The file.

    Returns:
        Every episode that has at least one action, including an unfinished one at the end.

    Raises:
        InputError: The file is cut short, damaged, or of an unknown version.
    """
    try:
        return _read_episodes(path)
    except (MalformedError, InputError) as error:
        cause = str(error).rstrip(".")
        raise InputError(
            f"{path} is not a usable Unity demonstration: {cause}. "
            "Record it again, and stop Play before you copy the file."
        ) from error


def _read_episodes(path: Path) -> list[DemoEpisode]:
    brain, records = _read_records(path.read_bytes())
    infos = [record.info for record in records]
    decoder = BehaviorDecoder(brain, infos[0], habits_of_file(path, brain, infos))
    episodes = _split_episodes(records)

    # Unity's recorder stores the action that led to a record's observation. The action that was
    # chosen on seeing that observation is therefore in the next record.
    chosen = slice(None, -1) if _is_converted(episodes) else slice(1, None)
    return [
        _as_episode(decoder, episode, action_records=episode[chosen])
        for episode in episodes
        if len(episode) > 1
    ]


def _read_records(data: bytes) -> tuple[Message, list[Message]]:
    """Read the description of the behavior, and the records."""
    header, _ = _read_message(DemoHeader, data, 0)
    if header.version not in KNOWN_VERSIONS:
        raise MalformedError(f"its format has version {header.version}, and only 0 and 1 are known")
    if header.steps < 2:
        raise MalformedError("it holds no complete step")

    brain, position = _read_message(Brain, data, HEADER_SPACE)
    # The records are counted, since a copy of the header follows the last one.
    records = []
    for _ in range(header.steps):
        record, position = _read_message(DemoRecord, data, position)
        records.append(record)
    return brain, records


def _split_episodes(records: Sequence[Message]) -> list[list[Message]]:
    episodes = [[records[0]]]
    for previous, record in pairwise(records):
        # ML-Agents 0.14.0 recorded no ends, but gave the agent a new id for each episode.
        if previous.info.done or previous.info.id != record.info.id:
            episodes.append([])
        episodes[-1].append(record)
    return episodes


def _is_converted(episodes: Sequence[Sequence[Message]]) -> bool:
    """Whether each action stands beside the observation on which it was chosen.

    ML-Agents converted its older files to this format with a script that moved every action one
    record back, which left the last record without one. The recorder leaves no action out, except
    before the agent's first decision.
    """
    ends = [episode[-1] for episode in episodes if len(episode) > 1]
    ends.append(episodes[-1][-1])
    others = [record for episode in episodes for record in episode[:-1]]
    return all(map(_has_action, others)) and not all(map(_has_action, ends))


def _has_action(record: Message) -> bool:
    return bool(record.action.continuous or record.action.discrete or record.action.old_values)


def _as_episode(
    decoder: BehaviorDecoder, records: Sequence[Message], action_records: Sequence[Message]
) -> DemoEpisode:
    infos = [record.info for record in records]
    actions = [record.action for record in action_records]
    continuous, discrete = _read_actions(actions, decoder.spec.actions)
    # A sensor of size 0 is left out, so that the file also fits a scene that lacks it.
    observations = tuple(part for part in decoder.observations(infos) if part.size)
    return DemoEpisode(
        observations,
        continuous=np.clip(continuous, -1, 1),  # A heuristic may give more, but a policy cannot.
        discrete=np.array(discrete),
        masks=decoder.mask(infos[:-1]),
        rewards=decoder.rewards(infos[1:]).sum(0),  # An action's reward is in the next record.
        terminated=infos[-1].done and not infos[-1].max_step_reached,
        branches=decoder.spec.actions.branches,
    )


def _read_actions(actions: Sequence[Message], spec: ActionSpec) -> tuple[list, list]:
    """The continuous and the discrete part of each action. An old file has one field for both."""
    branch_count = len(spec.branches)
    continuous_rows = []
    discrete_rows = []
    for action in actions:
        continuous = _as_floats(action.continuous or action.old_values)
        discrete = action.discrete or _as_floats(action.old_values)
        if len(continuous) < spec.continuous or len(discrete) < branch_count:
            raise MalformedError("a record has fewer actions than its behavior")
        continuous_rows.append(continuous[: spec.continuous])
        discrete_rows.append(discrete[:branch_count])
    return continuous_rows, discrete_rows


def _as_floats(data: bytes) -> np.ndarray:
    return np.frombuffer(data, "<f4", count=len(data) // 4)


def _read_message(message_class: Any, data: bytes, position: int) -> tuple[Message, int]:
    """Read the message whose length stands at `position`. Returns it, and where it ends."""
    # The length is a varint: seven bits in each byte, and the top bit set in all but the last.
    size = 0
    for index, byte in enumerate(data[position : position + MAX_VARINT_BYTES]):
        size |= (byte & 0x7F) << (7 * index)
        if byte & 0x80:
            continue
        start = position + index + 1
        end = start + size
        if end > len(data):
            break
        return parse(message_class, data[start:end]), end
    raise MalformedError(f"it is cut short or damaged at byte {position:,}")
