"""The equal-weight mean of several checkpoints, from the files to average to the file written."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

from sparring.errors import CheckpointError, InputError
from sparring.storage.averaging.mean import WeightMean
from sparring.storage.averaging.sources import matching_files, oldest_first, read_any
from sparring.storage.layout import SUFFIX

logger = logging.getLogger("sparring")

Source: TypeAlias = str | os.PathLike[str]

# Other tools do not mark their averages, so those are known by how their names start.
_AVERAGE_PREFIXES = ("averaged_", "average_", "average.", "averaged.")


def average_checkpoints(
    sources: Source | Iterable[Source],
    output: Source,
    *,
    prefix: str = "",
    suffix: str = "",
    last: int | None = None,
    force: bool = False,
    name: str | None = None,
) -> list[Path]:
    """Average the weights of several checkpoints into one file.

    The inputs are either all Sparring's checkpoints or all plain PyTorch state dicts, and the
    output has their format. It holds no optimizer. Floating-point weights are averaged equally.
    Integers, booleans and the statistics of Sparring's normalisers come from the newest input.
    Earlier averages among the sources are left out.

    Args:
        sources: One or more run folders, folders of checkpoints, or checkpoint files.
        output: The file to write.
        prefix: Use only the files whose names start with this.
        suffix: Use only the files whose names end with this, before or with their extension.
        last: Use only this many files, those with the most steps. By default all are used.
        force: Whether to replace `output` if it exists.
        name: Which trainer to average, where a run has several.

    Returns:
        The files that were averaged, oldest first.

    Raises:
        InputError: `last` is below 1, or `output` is a folder, is one of the inputs, or exists and
            `force` is not set.
        CheckpointError: Nothing matches, a file cannot be read or holds NaN, or the networks differ
            in their keys or shapes.
    """
    output = Path(output)
    if last is not None and last < 1:
        raise InputError(f"--last must be at least 1, not {last}.")
    if output.is_dir():
        raise InputError(f"{output} is a folder. Give --output a file name.")
    if output.exists() and not force:
        raise InputError(f"{output} exists. Choose another --output, or replace it with --force.")

    if isinstance(sources, str | os.PathLike):
        sources = [sources]
    matches = matching_files([Path(source) for source in sources], prefix, suffix, name)
    files = oldest_first([path for path in matches if _is_input(path, output)])

    mean = _mean_of_newest(files, last, name)
    if last is not None and len(mean.paths) < last:
        logger.warning(
            "Only %d of the %d checkpoints asked for exist. Averaging those.", len(mean.paths), last
        )
    mean.write(output)
    return mean.paths


def _mean_of_newest(files: list[Path], last: int | None, name: str | None) -> WeightMean:
    """Sum `files` from the end backwards, until `last` of them have been used."""
    mean: WeightMean | None = None
    for path in reversed(files):
        checkpoint = read_any(path)
        if checkpoint.sources:
            logger.info("Leaving out %s, which is an average itself.", path)
        elif name is not None and getattr(checkpoint, "name", None) != name:
            raise CheckpointError(f"{path} is not a checkpoint of the trainer {name!r}.")
        elif mean is None:
            mean = WeightMean(path, checkpoint)
        else:
            mean.add(path, checkpoint)
        del checkpoint  # Before the next is read, so that only one is ever in memory.
        if mean is not None and len(mean.paths) == last:
            break

    if mean is None:
        raise CheckpointError(
            "There is nothing to average: no source matches, apart from earlier averages."
        )
    return mean


def _is_input(path: Path, output: Path) -> bool:
    """Leave out the output itself, and files that are named as averages."""
    if output.exists() and path.samefile(output):
        if _is_original(path):
            raise InputError(
                f"{output} is one of the checkpoints to average. Choose another --output."
            )
        return False
    if path.suffix != SUFFIX and path.name.startswith(_AVERAGE_PREFIXES):
        logger.info("Leaving out %s, which is named as an average.", path)
        return False
    return True


def _is_original(path: Path) -> bool:
    """Whether a file is a readable checkpoint and no average, so that it must not be replaced."""
    try:
        checkpoint = read_any(path)
    except CheckpointError:
        return False
    return not checkpoint.sources and not path.name.startswith(_AVERAGE_PREFIXES)
