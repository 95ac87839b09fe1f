"""From games to training data: choose the moves, encode them once, and split by game."""

import contextlib
import hashlib
import logging
import os
import random
from collections.abc import Iterable, Iterator
from pathlib import Path

import attrs
import chess
import numpy as np

from sparring.errors import CheckpointError, InputError, SparringError
from sparring.storage import read_state, write_state
from sparring_chess.encoding import Positions
from sparring_chess.pgn import Game, find_files, game_texts
from sparring_chess.plugin import ChessSettings

logger = logging.getLogger("sparring")

CACHE_KIND, CACHE_VERSION = (
    "chess cache",
    1,
)  # Raise the version with any change to reading or encoding.
GENERATED_GAMES = 30
GENERATED_PLIES = 60


@attrs.frozen(eq=False)
class Encoded:
    """The games of one file."""

    positions: Positions
    keys: np.ndarray  # [games]: a hash of each one's start and moves.
    lengths: np.ndarray  # [games]: how many of `positions` each one has.
    broken: list[str]  # The line and the fault of each game that cannot be used.
    unwanted: int  # Games that have no move to pass `winner_only` and `min_rating`.


@attrs.frozen(eq=False)
class Dataset:
    positions: Positions
    training: np.ndarray  # Rows of `positions`.
    held_out: np.ndarray
    digest: str  # Differs if the games, their order or their split do.


def load_dataset(settings: ChessSettings) -> Dataset:
    if settings.games is None:
        logger.info(
            "No games are given, so %d generated ones stand in, which teach little more than to capture. "
            "Set hyperparameters.games to a PGN file or a folder of them.",
            GENERATED_GAMES,
        )
        return _split([encode(enumerate(generated_games()), settings)], settings)
    files = find_files(settings.games if isinstance(settings.games, list) else [settings.games])
    parts = [_encode_once(path, settings) for path in files]
    if broken := [
        f"{path}, {fault}" for path, part in zip(files, parts, strict=True) for fault in part.broken
    ]:
        more = [f"and {len(broken) - 3:,} more"] if len(broken) > 3 else []
        logger.warning(
            "Broken games skipped: %s.\n  %s", f"{len(broken):,}", "\n  ".join(broken[:3] + more)
        )
    return _split(parts, settings)


def encode(games: Iterable[tuple[int, Game]], settings: ChessSettings) -> Encoded:
    """`games` come with their line numbers."""
    parts = []
    keys = []
    broken = []
    unwanted = 0
    for line, game in games:
        if game.fault:
            broken.append(f"line {line}: {game.fault}")
        elif len((positions := Positions.of(_wanted_moves(game, settings))).counts):
            text = " ".join([game.start.epd(), *map(chess.Move.uci, game.moves)])
            keys.append(int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], signed=True))
            parts.append(positions)
        else:
            unwanted += 1
    lengths = np.array([len(part.counts) for part in parts], np.int64)
    return Encoded(Positions.join(parts), np.array(keys, np.int64), lengths, broken, unwanted)


def _wanted_moves(game: Game, settings: ChessSettings) -> Iterator[tuple[chess.Board, chess.Move]]:
    sides = []
    for color, tag, win in ((chess.WHITE, "WhiteElo", "1-0"), (chess.BLACK, "BlackElo", "0-1")):
        rating = game.tags.get(tag, "")
        strong = (float(rating) if rating.isdecimal() else 0) >= settings.min_rating
        if strong and (game.tags.get("Result") == win or not settings.winner_only):
            sides.append(color)
    board = game.start.copy()
    for move in game.moves if sides else []:
        if board.turn in sides:
            yield board, move
        board.push(move)


def generated_games() -> Iterator[Game]:
    """Always the same games, between players who take the biggest piece they can and otherwise move at random."""
    rng = random.Random(0)
    for _ in range(GENERATED_GAMES):
        game = Game()
        board = chess.Board()
        while len(game.moves) < GENERATED_PLIES and (legal := list(board.legal_moves)):
            game.moves.append(
                max(
                    legal,
                    key=lambda move: (board.piece_type_at(move.to_square) or 0) + rng.random(),
                )
            )
            board.push(game.moves[-1])
        yield game


def _encode_once(path: Path, settings: ChessSettings) -> Encoded:
    """The cache goes by a file's content, so that it survives a move and notices any edit."""
    try:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
    except OSError as error:
        raise InputError(f"games: cannot read {path}: {error.strerror}.") from error
    digest.update(
        repr((CACHE_VERSION, chess.__version__, settings.winner_only, settings.min_rating)).encode()
    )
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cached = home / "sparring" / "chess" / f"{digest.hexdigest()[:32]}.safetensors"
    with contextlib.suppress(CheckpointError):  # It is absent or damaged.
        state = read_state(cached, CACHE_KIND)
        return Encoded(positions=Positions(*state.pop("positions")), **state)

    logger.info("Encoding %s (%.1f MB), once.", path, path.stat().st_size / 1e6)
    encoded = encode(((line, Game.parse(text)) for line, text in game_texts(path)), settings)
    state = attrs.asdict(encoded, recurse=False) | {"positions": encoded.positions.columns()}
    try:
        write_state(cached, state, CACHE_KIND)
    except SparringError as error:
        logger.warning(
            "%s The games will be encoded again next time. Set XDG_CACHE_HOME to another folder.",
            error,
        )
    return encoded


def _split(parts: list[Encoded], settings: ChessSettings) -> Dataset:
    """Hold out the games with the lowest hashes, so that neither the seed nor the order of files has a say."""
    keys = np.concatenate([part.keys for part in parts])
    lengths = np.concatenate([part.lengths for part in parts])
    distinct = np.unique(keys, return_index=True)[1]  # The first copy of each game, by hash.
    left_out = {
        "broken": sum(len(part.broken) for part in parts),
        "repeated": len(keys) - len(distinct),
        "without a move that passes winner_only and min_rating": sum(
            part.unwanted for part in parts
        ),
    }
    counts = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items() if count)
    remark = counts and f" Left out: {counts}."
    if len(distinct) < 2:
        raise InputError(
            f"games: two are needed, to train on and to hold out, but {len(distinct)} can be used.{remark} "
            "Give more games, as uncompressed PGN."
        )
    held = min(max(1, round(settings.held_out * len(distinct))), len(distinct) - 1)
    game_of_row = np.repeat(np.arange(len(keys)), lengths)
    training, held_out = (
        np.flatnonzero(np.isin(game_of_row, games)) for games in (distinct[held:], distinct[:held])
    )
    logger.info(
        f"{len(distinct) - held:,} games ({len(training):,} positions) to train on, "
        f"and {held:,} ({len(held_out):,}) held out.{remark}"
    )
    digest = hashlib.sha256(
        b"".join(column.tobytes() for column in (keys, lengths, held_out))
    ).hexdigest()
    return Dataset(Positions.join([part.positions for part in parts]), training, held_out, digest)
