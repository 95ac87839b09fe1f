"""Reading a Minari dataset as demonstrations. Nothing is downloaded, and its env is never made."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sparring.envs.spaces.action_spaces import describe_actions
from sparring.envs.spaces.actions import encode_batch
from sparring.envs.spaces.batches import row_of
from sparring.envs.spaces.describe import describe
from sparring.envs.spaces.native import native_of, same_actions
from sparring.envs.spaces.observations import ObservationBuffer, follow_path
from sparring.errors import InputError, SparringError
from sparring.importing import require
from sparring.specs import BehaviorSpec
from sparring.storage.demo_episode import DemoEpisode

METADATA = "metadata.json"


def find_minari_dataset(source: Path) -> Path | None:
    """The folder with the data of the dataset that `source` is, or whose id it is. Else None."""
    root = Path(os.environ.get("MINARI_DATASETS_PATH") or Path.home() / ".minari" / "datasets")
    places = [source / "data", source]
    if source.name in (METADATA, "main_data.hdf5"):
        places.append(source.parent)
    # Path's own methods would raise on a name that is too long.
    if not os.path.lexists(source):
        places.append(root / source / "data")
    return next((place for place in places if os.path.isfile(place / METADATA)), None)  # noqa: PTH113


def minari_spec(folder: Path) -> BehaviorSpec:
    """What the agent of a dataset saw and did."""
    with _reading(folder):
        dataset = _open(folder)

        def example() -> Any:
            return row_of(dataset[0].observations, 0)

        return describe(dataset.observation_space, dataset.action_space, {}, example)


def read_minari(folder: Path, spec: BehaviorSpec) -> list[DemoEpisode]:
    """Read every episode, as an agent with this spec would have seen it.

    Raises:
        InputError: The dataset is damaged or empty, or its spaces are not those of `spec`.
    """
    with _reading(folder):
        dataset = _open(folder)
        _, action_node = describe_actions(dataset.action_space)
        if not same_actions(action_node, native_of(spec)["action"]):
            raise InputError(
                f"Its actions, {dataset.action_space}, are not those of the environment."
            )
        recorded = [each for each in dataset.iterate_episodes() if len(each.rewards)]
        if not recorded:
            raise InputError("It holds no episode.")
        return [_as_demonstration(each, spec) for each in recorded]


def _open(folder: Path) -> Any:
    for module in ("minari", "h5py", "PIL"):
        require(module, "Reading a Minari dataset", "sparring[minari]")
    from minari import MinariDataset

    metadata = json.loads((folder / METADATA).read_bytes())
    if "observation_space" not in metadata or "action_space" not in metadata:
        # Minari would then import and run whatever the file names as its env.
        raise InputError(f"Its {METADATA} lacks the spaces. Write it again with a newer Minari.")
    return MinariDataset(folder)


@contextlib.contextmanager
def _reading(folder: Path) -> Iterator[None]:
    """Name the dataset in any error. Minari reports a damaged one with errors of every type."""
    try:
        yield
    except SparringError as error:
        raise InputError(f"The Minari dataset {folder} cannot be used. {error}") from error
    except Exception as error:
        raise InputError(
            f"The Minari dataset {folder} cannot be read ({type(error).__name__}: {error}). "
            "Record or download it again."
        ) from error


def _as_demonstration(episode: Any, spec: BehaviorSpec) -> DemoEpisode:
    native = native_of(spec)
    steps = len(episode.rewards)
    buffer = ObservationBuffer(spec.observations, native["observations"], steps + 1)
    masks = None
    try:
        buffer.put_batch(episode.observations, np.arange(steps + 1))
        observations = buffer.take(steps + 1)
        if native["mask"] is not None and spec.actions.branches:
            masks = follow_path(episode.observations, native["mask"])[:steps]
    except ValueError as error:
        raise InputError(
            f"The observations of its episode {episode.id} do not fit the environment: {error}."
        ) from error

    actions = encode_batch(native["action"], episode.actions, spec.actions, steps)
    if (actions.discrete >= spec.actions.branches).any():
        raise InputError(f"Its episode {episode.id} has a choice that the environment lacks.")
    return DemoEpisode(
        observations,
        continuous=actions.continuous,
        discrete=actions.discrete,
        masks=masks,
        rewards=episode.rewards,
        terminated=bool(episode.terminations[-1]),
    )
