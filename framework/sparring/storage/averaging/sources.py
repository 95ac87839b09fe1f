"""Which files an average is taken over, and in what order."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path

from sparring.errors import CheckpointError
from sparring.storage.averaging.torch_files import PlainCheckpoint
from sparring.storage.checkpoint import Checkpoint, read_checkpoint
from sparring.storage.container import HEADER_START
from sparring.storage.layout import SUFFIX, checkpoint_files, is_run, numbered_files, trainer_names

logger = logging.getLogger("sparring")

_CHECKPOINT_EXTENSIONS = (SUFFIX, ".pt", ".pth", ".ckpt", ".bin", ".tar")
_NEVER_CHECKPOINTS = (".json", ".yaml", ".txt", ".log", ".onnx")

_TRAILING_STEP = re.compile(r"-([0-9]+)$")  # As in "agent-500".
_LABELLED_STEP = re.compile(r"(?<![a-z])steps?[-_=]?([0-9]+)", re.IGNORECASE)  # As in "step_500".
_WHOLE_NUMBER = re.compile(r"(?<![0-9])(?<![0-9]\.)[0-9]+(?!\.?[0-9])")  # No part of "0.25".


def read_any(path: Path) -> Checkpoint | PlainCheckpoint:
    """Read Sparring's checkpoint, whatever its file is called, or else a plain PyTorch one."""
    try:
        with path.open("rb") as file:
            start = file.read(HEADER_START + 2)
    except OSError as error:
        raise CheckpointError(f"Cannot read {path}: {error.strerror}.") from error

    has_json_header = start[HEADER_START:] == b'{"'
    if path.suffix == SUFFIX or has_json_header:
        return read_checkpoint(path)
    return PlainCheckpoint.read(path)


def matching_files(
    sources: Iterable[Path], prefix: str, suffix: str, name: str | None
) -> list[Path]:
    """The files that the sources are or hold, each once. `average_checkpoints` has the filters."""
    by_real_path: dict[Path, Path] = {}
    for source in sources:
        if not source.exists():
            raise CheckpointError(
                f"{source} does not exist. Give a run, a folder of checkpoints or a checkpoint."
            )
        is_folder = source.is_dir()
        candidates = _files_in(source, name, any_extension=bool(suffix)) if is_folder else [source]
        files = [path for path in candidates if _name_matches(path, prefix, suffix)]
        if is_folder and not files:
            like = f" named like {prefix}*{suffix}" if prefix or suffix else ""
            raise CheckpointError(f"{source} holds no checkpoints{like}.")
        for path in files:
            by_real_path[path.resolve()] = path
    return list(by_real_path.values())


def oldest_first(files: list[Path]) -> list[Path]:
    """Sort by step. Files whose step is unknown come first, in the order given."""
    any_labelled = any(_LABELLED_STEP.search(path.name) for path in files)
    sort_keys = {path: _sort_key(path, any_labelled) for path in files}

    unknown = [path.name for path, key in sort_keys.items() if not key]
    if unknown and len(files) > 1:
        names = ", ".join(unknown)
        logger.warning("No step number in %s: counted as the oldest, in this order.", names)
    return sorted(files, key=lambda path: sort_keys[path])


def _name_matches(path: Path, prefix: str, suffix: str) -> bool:
    has_suffix = path.name.endswith(suffix) or path.stem.endswith(suffix)
    return path.name.startswith(prefix) and has_suffix


def _files_in(folder: Path, name: str | None, any_extension: bool) -> list[Path]:
    """The files of a folder that may be checkpoints."""
    if is_run(folder) or trainer_names(folder) or numbered_files(folder, folder.resolve().name):
        # This leaves out best.safetensors, which would count a step twice.
        return checkpoint_files(folder, name)

    entries = sorted(folder.iterdir())
    files = [path for path in entries if path.is_file() and not path.name.startswith(".")]
    if any_extension:
        return [path for path in files if path.suffix not in _NEVER_CHECKPOINTS]
    return [path for path in files if path.suffix in _CHECKPOINT_EXTENSIONS]


def _sort_key(path: Path, any_labelled: bool) -> list[int]:
    """The file's step and then any numbers that break a tie, or nothing if its step is unknown."""
    from_name = _sort_key_from_name(path, any_labelled)
    if from_name:
        return from_name

    checkpoint = read_any(path)
    if checkpoint.steps is not None:
        return [checkpoint.steps]
    if checkpoint.sources:
        return [0]  # An average is left out anyway, and needs no warning.
    return []


def _sort_key_from_name(path: Path, any_labelled: bool) -> list[int]:
    if path.suffix == SUFFIX:
        match = _TRAILING_STEP.search(path.stem)
        return [int(match[1])] if match else []
    if match := _LABELLED_STEP.search(path.name):
        return [int(match[1])]
    # Where other names say "step", a bare number is more likely a part of the model's name.
    if any_labelled:
        return []
    numbers = [int(number) for number in _WHOLE_NUMBER.findall(path.name)]
    return [numbers[-1], *numbers] if numbers else []
