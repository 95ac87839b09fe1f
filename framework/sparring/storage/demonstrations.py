"""Files of recorded play: writing Sparring's own format, and reading any `demo_path`."""

import os
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from sparring.discovery import discover
from sparring.errors import CheckpointError, InputError, TrainerConfigError
from sparring.installing import PROVIDERS
from sparring.registry import Registry
from sparring.storage.container import HEADER_START, read_state, write_state
from sparring.storage.demo_episode import DemoEpisode

KIND = "demonstration"
VERSION = 1
_OWN_HEADER = b'{"__metadata__":{"sparring"'


def save_demonstration(
    path: str | Path, episodes: Iterable[DemoEpisode], *, force: bool = False
) -> None:
    """Write episodes to one file, which a config can name as a `demo_path`.

    Args:
        path: The file to write. Missing folders are made.
        episodes: At least one episode.
        force: Whether to replace a file that exists.

    Raises:
        InputError: There are no episodes, `path` is a folder, or it exists and `force` is not set.
        SparringError: The file cannot be written.
    """
    refuse_to_replace(Path(path), force)
    stored = [attrs.asdict(episode, recurse=False) for episode in episodes]
    if not stored:
        raise InputError(f"There is no episode to write to {path}.")
    write_state(path, {"version": VERSION, "episodes": stored}, KIND)


def load_demonstration(path: str | Path) -> list[DemoEpisode]:
    """Read recorded episodes, in Sparring's own format or in one that a plugin reads.

    Args:
        path: A file, or a folder. A folder's demonstration files are read in the order of their
            names, and its other files and its subfolders are passed over.

    Returns:
        The episodes of all the files.

    Raises:
        InputError: A file is missing, damaged, too new or in a format that no installed plugin
            reads, or `path` holds no episode.
    """
    episodes_by_file = read_files(Path(path), discover())
    return list(chain.from_iterable(episodes_by_file.values()))


def read_files(path: Path, registry: Registry) -> dict[Path, list[DemoEpisode]]:
    """Do as `load_demonstration` does, with this registry's readers, and keep the files apart."""
    try:
        files = _demonstrations_in(path, registry) if path.is_dir() else [path]
        formats = {file: _format_of(file) for file in files}
    except OSError as error:
        raise InputError(
            f"Cannot read the demonstration {error.filename}: {error.strerror}."
        ) from error

    episodes_by_file = {}
    for file, format_name in formats.items():
        try:
            reader = registry.get("demonstration_reader", format_name)
        except TrainerConfigError as error:
            raise InputError(
                f"{file} is not a demonstration that Sparring wrote, and there is {error}"
            ) from error
        read = reader.load()
        episodes_by_file[file] = list(read(reader.settings(), file))

    if not any(episodes_by_file.values()):
        raise InputError(f"{path} holds no demonstration. Make one with `sparring record`.")
    return episodes_by_file


def read_own_format(settings: object, path: Path) -> list[DemoEpisode]:
    """The `safetensors` demonstration reader, for the files that `save_demonstration` writes."""
    match read_state(path, KIND):
        case {"version": int(version)} if version > VERSION:
            raise CheckpointError(
                f"{path} is a demonstration of version {version}, and this Sparring reads up "
                f"to version {VERSION}. Upgrade Sparring to open it."
            )
        case {"version": int(), "episodes": list(episodes)}:
            return [_as_episode(fields, path, index) for index, fields in enumerate(episodes)]
    raise CheckpointError(f"{path} is damaged: it holds no list of episodes.")


def _as_episode(fields: Any, path: Path, index: int) -> DemoEpisode:
    where = f"{path} is damaged in episode {index + 1}"
    try:
        return DemoEpisode(**fields)
    except TypeError as error:
        raise CheckpointError(f"{where}, which does not have an episode's parts.") from error
    except InputError as error:
        raise CheckpointError(f"{where}. {error}") from error


def refuse_to_replace(path: Path, force: bool) -> None:
    """Raise an `InputError` if `path` is a folder, or if it exists and `force` is not set."""
    # Path's own methods would raise on a name that is too long.
    if os.path.isdir(path):  # noqa: PTH112
        raise InputError(f"{path} is a folder. Name a file, such as {path / 'play.safetensors'}.")
    if os.path.lexists(path) and not force:
        raise InputError(
            f"{path} exists. Choose another name, or replace it with --force "
            "(in Python, force=True)."
        )


def describe(episodes: Sequence[DemoEpisode]) -> str:
    """Sum up some episodes, as in "5 episodes, 2,500 steps, mean reward 500.000"."""
    noun = "episode" if len(episodes) == 1 else "episodes"
    steps = sum(len(episode) for episode in episodes)
    summary = f"{len(episodes):,} {noun}, {steps:,} steps"

    recorded = [episode.rewards for episode in episodes if episode.rewards is not None]
    returns = [rewards.sum(dtype=np.float64) for rewards in recorded]
    if returns:
        summary += f", mean reward {np.mean(returns):.3f}"
    return summary


def _demonstrations_in(folder: Path, registry: Registry) -> list[Path]:
    # A format whose plugin is not installed counts too, so that the user is told to install it.
    installable = {name for kind, name in PROVIDERS if kind == "demonstration_reader"}
    formats = installable.union(registry.names("demonstration_reader"))
    visible = [entry for entry in sorted(folder.iterdir()) if not entry.name.startswith(".")]
    return [entry for entry in visible if entry.is_file() and _format_of(entry) in formats]


def _format_of(file: Path) -> str:
    """Sparring's own files are known by their content, and all others by their suffix."""
    with file.open("rb") as stream:
        start = stream.read(HEADER_START + len(_OWN_HEADER))
    if start[HEADER_START:] == _OWN_HEADER:
        return "safetensors"
    return file.suffix.removeprefix(".").lower()
