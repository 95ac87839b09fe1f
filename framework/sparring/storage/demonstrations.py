"""Recorded play: episodes as arrays, the file that holds them, and reading any `demo_path`."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from sparring.discovery import discover
from sparring.errors import CheckpointError, InputError, TrainerConfigError
from sparring.installing import PROVIDERS
from sparring.registry import Registry
from sparring.specs import Observations
from sparring.storage.container import read_state, write_state

KIND = "demonstration"
VERSION = 1


def _numbers(name: str, values: Any) -> np.ndarray:
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"The demonstration's `{name}` is not an array: {error}") from error
    if array.dtype.kind not in "biuf" or not array.ndim or not np.isfinite(array).all():
        raise InputError(
            f"The demonstration's `{name}` must be an array of finite numbers, with a row for each step."
        )
    return array


def _columns(name: str, values: Any) -> np.ndarray:
    """[steps, columns], where a flat array is one column."""
    array = _numbers(name, values)
    return array.reshape(len(array), int(np.prod(array.shape[1:])))


@attrs.frozen(eq=False, init=False)
class DemoEpisode:
    """One agent's episode. Row i of the actions is what it did on seeing row i of the observations.

    `observations` is an array [steps, ...], or a tuple of them for several inputs; it may have one more row, for what
    the agent saw last. `continuous` is scaled to [-1, 1], `discrete` counts from 0, and `masks` is true where allowed.
    `terminated` is false if the episode was cut short. `branches`, if given, is held against the env's.
    """

    observations: Observations  # Each [steps + 1, ...], uint8 or float32.
    continuous: np.ndarray  # [steps, continuous] float32
    discrete: np.ndarray  # [steps, branches] int32
    masks: np.ndarray | None  # [steps, choices] bool
    rewards: np.ndarray | None  # [steps] float32
    terminated: bool
    branches: tuple[int, ...] | None

    def __init__(
        self,
        observations: Any,
        *,
        continuous: Any = None,
        discrete: Any = None,
        masks: Any = None,
        rewards: Any = None,
        terminated: bool = True,
        branches: Iterable[int] | None = None,
    ) -> None:
        given = {"continuous": continuous, "discrete": discrete, "masks": masks, "rewards": rewards}
        columns = {
            name: _columns(name, values) for name, values in given.items() if values is not None
        }
        steps = max(
            (len(columns[name]) for name in ("continuous", "discrete") if name in columns),
            default=0,
        )
        parts = observations if isinstance(observations, tuple) else (observations,)
        seen = [_numbers("observations", part) for part in parts]
        if not steps or not seen:
            raise InputError(
                "A demonstration's episode needs observations, and `continuous` or `discrete` actions."
            )
        for name, array in [*columns.items(), *(("observations", part) for part in seen)]:
            if len(array) != steps and (name, len(array)) != ("observations", steps + 1):
                hint = (
                    " A tuple holds one array for each input."
                    if name == "observations" and len(seen) > 1
                    else ""
                )
                raise InputError(
                    f"The episode has {steps} actions, and {len(array)} rows of `{name}`.{hint}"
                )
        continuous, discrete = (
            columns.get(name, np.zeros((steps, 0))) for name in ("continuous", "discrete")
        )
        if (largest := np.abs(continuous).max(initial=0)) > 1 + 1e-6:
            raise InputError(
                f"The demonstration's `continuous` actions reach {largest:g}. Scale them to [-1, 1], "
                "with 2 * (action - low) / (high - low) - 1."
            )
        if (
            (discrete < 0).any()
            or (discrete >= 2**31).any()
            or (discrete != discrete.astype(np.int64)).any()
        ):
            raise InputError(
                "The demonstration's `discrete` actions must be whole numbers, counted from 0."
            )
        if rewards is not None and columns["rewards"].shape[1] != 1:
            raise InputError("The demonstration's `rewards` must be one number for each step.")
        rows = np.arange(steps + 1)
        self.__attrs_init__(
            tuple(_as_stored(part).take(rows, axis=0, mode="clip") for part in seen),
            continuous.astype(np.float32),
            discrete.astype(np.int32),
            None if masks is None else columns["masks"].astype(bool),
            None if rewards is None else columns["rewards"][:, 0].astype(np.float32),
            bool(terminated),
            None if branches is None else tuple(int(size) for size in branches),
        )

    def __len__(self) -> int:
        return len(self.discrete)


def _as_stored(part: np.ndarray) -> np.ndarray:
    part = part[:, None] if part.ndim == 1 else part
    return part if part.dtype == np.uint8 else part.astype(np.float32)


def describe(episodes: Sequence[DemoEpisode]) -> str:
    returns = [episode.rewards.sum() for episode in episodes if episode.rewards is not None]
    earned = f", mean reward {np.mean(returns):.3f}" if returns else ""
    return f"{len(episodes):,} episode{'s' * (len(episodes) != 1)}, {sum(map(len, episodes)):,} steps{earned}"


def save_demonstration(
    path: str | Path, episodes: Iterable[DemoEpisode], *, force: bool = False
) -> None:
    """Write the episodes to one file. An existing file is replaced only with `force`."""
    refuse_to_replace(Path(path), force)
    stored = [attrs.asdict(episode, recurse=False) for episode in episodes]
    if not stored:
        raise InputError(f"There is no episode to write to {path}.")
    write_state(path, {"version": VERSION, "episodes": stored}, KIND)


def refuse_to_replace(path: Path, force: bool) -> None:
    if os.path.isdir(path):  # noqa: PTH112  Path's own methods raise on a name that is too long.
        raise InputError(f"{path} is a folder. Name a file, such as {path / 'play.safetensors'}.")
    if os.path.lexists(path) and not force:
        raise InputError(
            f"{path} exists. Choose another name, or replace it with --force (in Python, force=True)."
        )


def read_own_format(settings: object, path: Path) -> list[DemoEpisode]:
    state = read_state(path, KIND)
    if state["version"] > VERSION:
        raise CheckpointError(
            f"{path} is a demonstration of version {state['version']}, and this Sparring reads up to version "
            f"{VERSION}. Upgrade Sparring to open it."
        )
    return [DemoEpisode(**episode) for episode in state["episodes"]]


def load_demonstration(path: str | Path) -> list[DemoEpisode]:
    """The episodes in a file, or in all the demonstration files of a folder."""
    return [
        episode for episodes in read_files(Path(path), discover()).values() for episode in episodes
    ]


def read_files(path: Path, registry: Registry) -> dict[Path, list[DemoEpisode]]:
    """Sparring's own files are known by their content, whatever their names; others by their suffix."""
    known = {
        *registry.names("demonstration_reader"),
        *(n for kind, n in PROVIDERS if kind == "demonstration_reader"),
    }
    try:
        files = [path]
        if path.is_dir():
            visible = [
                file
                for file in sorted(path.iterdir())
                if file.is_file() and not file.name.startswith(".")
            ]
            files = [file for file in visible if _format_of(file) in known]
        formats = {file: _format_of(file) for file in files}
    except OSError as error:
        raise InputError(
            f"Cannot read the demonstration {error.filename}: {error.strerror}."
        ) from error
    found = {}
    for file, name in formats.items():
        try:
            reader = registry.get("demonstration_reader", name)
        except TrainerConfigError as error:
            raise InputError(
                f"{file} is not a demonstration that Sparring wrote, and there is {error}"
            ) from error
        found[file] = list(reader.load()(reader.settings(), file))
    if not any(found.values()):
        raise InputError(f"{path} holds no demonstration. Make one with `sparring record`.")
    return found


def _format_of(file: Path) -> str:
    with file.open("rb") as stream:
        is_own = stream.read(64)[8:].startswith(b'{"__metadata__":{"sparring"')
    return "safetensors" if is_own else file.suffix.removeprefix(".").lower()
