"""Which files an average is taken over, and in what order."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path

from sparring.errors import CheckpointError
from sparring.storage import layout
from sparring.storage.averaging.torch_files import PlainCheckpoint
from sparring.storage.checkpoint import Checkpoint, read_checkpoint

logger = logging.getLogger("sparring")

ENDINGS = (layout.SUFFIX, ".pt", ".pth", ".ckpt", ".bin", ".tar")
_STEP = re.compile(r"(?<![a-z])steps?[-_=]?([0-9]+)", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(
    r"(?<![0-9])(?<![0-9]\.)[0-9]+(?!\.?[0-9])"
)  # Not a part of a score such as 0.25.


def read_any(path: Path) -> Checkpoint | PlainCheckpoint:
    try:
        with path.open("rb") as file:
            ours = path.suffix == layout.SUFFIX or file.read(10)[8:] == b'{"'
    except OSError as error:
        raise CheckpointError(f"Cannot read {path}: {error.strerror}.") from error
    return read_checkpoint(path) if ours else PlainCheckpoint.read(path)


def matching_files(
    sources: Iterable[Path], prefix: str, suffix: str, name: str | None
) -> list[Path]:
    """The files that the sources are or hold, each once."""
    found: dict[Path, Path] = {}
    for source in sources:
        if not source.exists():
            raise CheckpointError(
                f"{source} does not exist. Give a run, a folder of checkpoints or a checkpoint."
            )
        files = [
            path
            for path in (
                _files_in(source, name, any_ending=bool(suffix)) if source.is_dir() else [source]
            )
            if path.name.startswith(prefix)
            and (path.name.endswith(suffix) or path.stem.endswith(suffix))
        ]
        if not files and source.is_dir():
            like = f" named like {prefix}*{suffix}" if prefix or suffix else ""
            raise CheckpointError(f"{source} holds no checkpoints{like}.")
        found |= {path.resolve(): path for path in files}
    return list(found.values())


def oldest_first(files: list[Path]) -> list[Path]:
    """Sort by step. Files that tell none come first, in the order given."""
    labelled = any(_STEP.search(path.name) for path in files)
    steps = {path: _step_of(path, labelled) for path in files}
    if len(files) > 1 and (unknown := [path.name for path, step in steps.items() if not step]):
        logger.warning(
            "No step number in %s: counted as the oldest, in this order.", ", ".join(unknown)
        )
    return sorted(files, key=steps.__getitem__)


def _files_in(folder: Path, name: str | None, any_ending: bool) -> list[Path]:
    if (
        layout.is_run(folder)
        or layout.trainer_names(folder)
        or layout.numbered_files(folder, folder.resolve().name)
    ):
        return layout.checkpoint_files(
            folder, name
        )  # Without best.safetensors, which would count a step twice.
    return [
        path
        for path in sorted(folder.iterdir())
        if path.is_file() and not path.name.startswith(".")
        if path.suffix in ENDINGS
        or (any_ending and path.suffix not in (".json", ".yaml", ".txt", ".log", ".onnx"))
    ]


def _step_of(path: Path, labelled: bool) -> list[int]:
    """A sort key. Where some names say `step`, a number in the other names is likelier part of the model's name."""
    if path.suffix == layout.SUFFIX:
        if match := re.search(r"-([0-9]+)$", path.stem):
            return [int(match[1])]
    elif match := _STEP.search(path.name):
        return [int(match[1])]
    elif not labelled and (numbers := [int(number) for number in _WHOLE_NUMBER.findall(path.name)]):
        return [numbers[-1], *numbers]
    checkpoint = read_any(path)
    if checkpoint.steps is None:
        return (
            [0] if checkpoint.sources else []
        )  # An average is left out anyway, and needs no warning.
    return [checkpoint.steps]
