"""Keeping the encoded games of each file on disk, since encoding them is slow."""

import contextlib
import hashlib
import logging
import os
from pathlib import Path

import attrs
import chess

from sparring.errors import CheckpointError, InputError, SparringError
from sparring.storage import read_state, write_state
from sparring_chess.encoding import Positions
from sparring_chess.games import EncodedGames, MoveFilter, encode_games
from sparring_chess.pgn import read_games

logger = logging.getLogger("sparring")

CACHE_KIND = "chess cache"
CACHE_VERSION = 2  # Raise this with any change to how games are read or encoded.


def load_or_encode(path: Path, move_filter: MoveFilter) -> EncodedGames:
    """Get the games of a PGN file from the cache, or else encode them and put them there.

    Raises:
        InputError: The PGN file cannot be read.
    """
    entry = _entry_path(path, move_filter)
    # An entry that is absent or damaged is made anew.
    with contextlib.suppress(CheckpointError):
        return _read_entry(entry)

    logger.info("Encoding %s (%.1f MB), once.", path, path.stat().st_size / 1e6)
    games = encode_games(read_games(path), move_filter)
    try:
        _write_entry(entry, games)
    except SparringError as error:
        logger.warning(
            "%s The games will be encoded again next time. Set XDG_CACHE_HOME to another folder.",
            error,
        )
    return games


def _entry_path(path: Path, move_filter: MoveFilter) -> Path:
    """An entry is named for the file's content, so that it survives a move and notices an edit."""
    try:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
    except OSError as error:
        raise InputError(f"games: cannot read {path}: {error.strerror}.") from error
    recipe = (CACHE_VERSION, chess.__version__, move_filter.winner_only, move_filter.min_rating)
    digest.update(repr(recipe).encode())

    cache_home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache_home / "sparring" / "chess" / f"{digest.hexdigest()[:32]}.safetensors"


def _read_entry(entry: Path) -> EncodedGames:
    state = read_state(entry, CACHE_KIND)
    state["positions"] = Positions(*state["positions"])
    return EncodedGames(**state)


def _write_entry(entry: Path, games: EncodedGames) -> None:
    state = attrs.asdict(games, recurse=False)
    state["positions"] = games.positions.columns()
    write_state(entry, state, CACHE_KIND)
