"""The positions to train on, and those that are held out. The split is by whole games."""

import hashlib
import logging
from pathlib import Path

import attrs
import numpy as np

from sparring.errors import InputError
from sparring_chess.cache import load_or_encode
from sparring_chess.encoding import Positions
from sparring_chess.games import (
    GENERATED_GAMES,
    EncodedGames,
    MoveFilter,
    encode_games,
    generated_games,
)
from sparring_chess.pgn import find_files
from sparring_chess.settings import ChessSettings

logger = logging.getLogger("sparring")

FAULTS_SHOWN = 3


@attrs.frozen(eq=False)
class ChessDataset:
    """The positions of a run.

    Attributes:
        positions: The positions of all the games.
        training: The rows of `positions` to train on.
        held_out: The rows that are kept for evaluation.
        digest: A hash that changes if the games, their order or their split do.
    """

    positions: Positions
    training: np.ndarray
    held_out: np.ndarray
    digest: str


def load_dataset(settings: ChessSettings) -> ChessDataset:
    """Read or generate the games that the settings ask for, and hold some out.

    Raises:
        InputError: A file or folder is missing or unreadable, or fewer than two games can be used.
    """
    move_filter = MoveFilter(settings.winner_only, settings.min_rating)
    if settings.games is None:
        parts = [_generate(move_filter)]
    else:
        sources = settings.games if isinstance(settings.games, list) else [settings.games]
        parts = _read(sources, move_filter)
    return _split(parts, settings.held_out)


def _generate(move_filter: MoveFilter) -> EncodedGames:
    logger.info(
        "No games are given, so %d generated ones stand in, "
        "which teach little more than to capture. "
        "Set hyperparameters.games to a PGN file or a folder of them.",
        GENERATED_GAMES,
    )
    return encode_games(enumerate(generated_games()), move_filter)


def _read(sources: list[Path], move_filter: MoveFilter) -> list[EncodedGames]:
    parts = []
    faults = []
    for path in find_files(sources):
        part = load_or_encode(path, move_filter)
        parts.append(part)
        faults += [f"{path}, {fault}" for fault in part.broken]

    if faults:
        shown = faults[:FAULTS_SHOWN]
        if len(faults) > FAULTS_SHOWN:
            shown.append(f"and {len(faults) - FAULTS_SHOWN:,} more")
        logger.warning("Broken games skipped: %s.\n  %s", f"{len(faults):,}", "\n  ".join(shown))
    return parts


def _split(parts: list[EncodedGames], held_out_share: float) -> ChessDataset:
    """Hold out the games with the lowest hashes, whatever the seed and the order of the files."""
    keys = np.concatenate([part.keys for part in parts])
    lengths = np.concatenate([part.lengths for part in parts])
    # The first copy of each game, in the order of their hashes.
    _, games = np.unique(keys, return_index=True)

    left_out = _describe_left_out(parts, repeated=len(keys) - len(games))
    if len(games) < 2:
        raise InputError(
            "games: two are needed, to train on and to hold out, "
            f"but {len(games)} can be used.{left_out} Give more games, as uncompressed PGN."
        )

    # Each side of the split gets at least one game.
    held_out_count = max(1, round(held_out_share * len(games)))
    held_out_count = min(held_out_count, len(games) - 1)
    held_out_games = games[:held_out_count]
    training_games = games[held_out_count:]

    game_of_row = np.repeat(np.arange(len(keys)), lengths)
    training = np.flatnonzero(np.isin(game_of_row, training_games))
    held_out = np.flatnonzero(np.isin(game_of_row, held_out_games))
    logger.info(
        f"{len(training_games):,} games ({len(training):,} positions) to train on, "
        f"and {len(held_out_games):,} ({len(held_out):,}) held out.{left_out}"
    )

    positions = Positions.join([part.positions for part in parts])
    digest = hashlib.sha256(keys.tobytes() + lengths.tobytes() + held_out.tobytes())
    return ChessDataset(positions, training, held_out, digest.hexdigest())


def _describe_left_out(parts: list[EncodedGames], repeated: int) -> str:
    """A sentence to append to a message, or "" if every game is used."""
    broken = sum(len(part.broken) for part in parts)
    unwanted = sum(part.unwanted for part in parts)
    counts = {
        "broken": broken,
        "repeated": repeated,
        "without a move that passes winner_only and min_rating": unwanted,
    }
    reasons = [f"{count:,} {reason}" for reason, count in counts.items() if count]
    return f" Left out: {', '.join(reasons)}." if reasons else ""
