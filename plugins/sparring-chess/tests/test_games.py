import shutil

import chess
import numpy as np
import pytest
import torch

from sparring.config import from_plain
from sparring.discovery import discover
from sparring.errors import InputError
from sparring_chess.encoding import PAIRS, Positions, move_codes, planes_of
from sparring_chess.games import load_dataset
from sparring_chess.pgn import Game, game_texts
from sparring_chess.plugin import ChessSettings

REGISTRY = discover()


def load(games, **keys):
    games = [str(path) for path in games] if isinstance(games, list) else str(games)
    return load_dataset(from_plain({"games": games, **keys}, ChessSettings, REGISTRY, "test"))


def size(dataset):
    return len(dataset.training) + len(dataset.held_out)


def test_black_sees_a_mirrored_position_as_white_does():
    board = chess.Board("r3k2r/1P3ppp/2n5/3pP3/1b6/2N5/5PPP/R3K2R w Kq d6 0 1")
    assert planes_of(board) == planes_of(board.mirror())
    own, mirrored = (
        sorted(move_codes(each.legal_moves, each.turn)) for each in (board, board.mirror())
    )
    assert own == mirrored and len(set(own)) == board.legal_moves.count()


def test_a_batch_holds_the_squares_and_the_legal_moves():
    reply = chess.Board()
    promotion = chess.Board("7k/P7/8/8/8/8/8/K7 w - - 0 1")
    reply.push_san("e4")
    choices = [(reply, reply.parse_san("Nf6")), (promotion, promotion.parse_san("a8=N"))]
    boards, played = Positions.of(choices).batch(np.arange(2), torch.device("cpu"))
    assert boards.legal.sum(1).tolist() == [20, 3 + 4]
    assert boards.moves[[0, 1], played].tolist() == [
        chess.G1 * 64 + chess.F3,
        chess.KNIGHT * PAIRS + chess.A7 * 64 + chess.A8,
    ]
    own_pawns, their_attacks, last_target = (
        boards.squares[0, :, plane].nonzero().flatten() for plane in (0, 14, 30)
    )
    assert own_pawns.tolist() == list(chess.SquareSet(chess.BB_RANK_2))
    assert their_attacks.tolist() == [chess.D4, chess.F4, *chess.SquareSet(chess.BB_RANK_6)]
    assert last_target.tolist() == [chess.E5]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("One", "Zürich").encode("cp1252"),
        lambda text: text.replace("\n\n", "\n").encode(),
        lambda text: text.replace(" e5 ", "\n\n  e5\n\n").replace("]\n", "]\n\n\n").encode(),
        lambda text: text.replace(
            " e5 ", " {[%eval 0.1]\n[%clk\n1:30:00]} e5!? $1 (1... c5 2. Ke3 (2. c3)) "
        ).encode(),
        lambda text: "\n".join(
            line for line in text.splitlines() if not line.startswith("[")
        ).encode(),
    ],
    ids=[
        "windows",
        "mac",
        "utf-16",
        "cp1252",
        "no blank lines",
        "more blank lines",
        "annotated",
        "no tags",
    ],
)
def test_a_file_reads_alike_however_it_was_saved(pgn, saved):
    pgn.write_bytes(saved(pgn.read_text()))
    games = [Game.parse(text) for _, text in game_texts(pgn)]
    found = [(len(game.moves), game.tags["Result"], game.fault) for game in games]
    assert found == [(7, "1-0", ""), (4, "0-1", ""), (2, "1/2-1/2", "")]


@pytest.mark.parametrize(
    ("game", "fault"),
    [
        ("1. e4 e5 2. Ke3 Nc6 *", "illegal san: 'Ke3'"),
        ("1. e4 -- 2. d4 *", "it has a null move"),
        ('[Event "Forfeit"]\n\n1-0', "it has no moves"),
        ('[Variant "Atomic"]\n\n1. e4 *', "it is not standard chess"),
        ('[FEN "8/8/8/8/8/8/4P3/8 w - - 0 1"]\n\n1. e4 *', "its FEN is not a valid position"),
        ('[FEN "nonsense"]\n\n1. e4 *', "expected 8 rows"),
    ],
)
def test_a_broken_game_is_skipped_and_named_also_from_the_cache(pgn, caplog, game, fault):
    pgn.write_text(f"\n{game}\n\n{pgn.read_text()}")
    for _ in range(2):
        caplog.clear()
        assert size(load(pgn)) == 7 + 4 + 2
        assert "skipped: 1." in caplog.text and f"{pgn}, line 2: {fault}" in caplog.text


def test_the_options_choose_moves_whatever_the_cache_holds(pgn):
    assert size(load(pgn)) == 7 + 4 + 2
    assert size(load(pgn, winner_only=True)) == 4 + 2
    assert size(load(pgn, min_rating=1500)) == 7 + 2
    assert size(load(pgn, min_rating=2100)) == 4 + 2
    with pytest.raises(InputError, match=r"1 can be used.*2 without a move that passes"):
        load(pgn, min_rating=2101)


def test_whole_games_are_held_out_and_a_repeated_one_counts_once(pgn):
    shutil.copy(pgn, pgn.with_name("COPY.PGN"))
    dataset = load(pgn.parent)
    assert size(dataset) == 7 + 4 + 2
    assert dataset.held_out.tolist() in (list(range(7)), list(range(7, 11)), list(range(11, 13)))
    assert not set(dataset.held_out) & set(dataset.training)


def test_games_are_encoded_once_and_again_when_the_file_changes(pgn, cache, caplog):
    caplog.set_level("INFO")
    first = load(pgn)
    second = load([pgn, pgn.parent])
    assert caplog.text.count("Encoding") == 1 and first.digest == second.digest
    assert all(map(np.array_equal, first.positions.columns(), second.positions.columns()))
    pgn.write_text(pgn.read_text().replace("d4 d5", "d4 d6"))
    assert load(pgn).digest != first.digest
    assert list(pgn.parent.iterdir()) == [pgn] and len(list(cache.iterdir())) == 2


def test_a_damaged_or_unwritable_cache_is_no_obstacle(pgn, cache, monkeypatch, caplog):
    expected = load(pgn).digest
    (file,) = cache.iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert load(pgn).digest == expected
    monkeypatch.setenv("XDG_CACHE_HOME", str(pgn))
    assert load(pgn).digest == expected and "encoded again next time" in caplog.text


def test_a_folder_or_a_file_without_games_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"holds no \.pgn file"):
        load(tmp_path)
    (tmp_path / "packed.pgn").write_bytes(bytes(range(256)))
    with pytest.raises(InputError, match="0 can be used"):
        load(tmp_path)
