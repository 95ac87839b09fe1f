import shutil

import numpy as np
import pytest

from sparring.config import from_plain
from sparring.discovery import discover
from sparring.errors import InputError
from sparring_chess.dataset import load_dataset
from sparring_chess.settings import ChessSettings

REGISTRY = discover()


def load(games, **keys):
    games = [str(path) for path in games] if isinstance(games, list) else str(games)
    settings = from_plain({"games": games, **keys}, ChessSettings, REGISTRY, "test")
    return load_dataset(settings)


def size(dataset):
    return len(dataset.training) + len(dataset.held_out)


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
        assert "skipped: 1." in caplog.text
        assert f"{pgn}, line 2: {fault}" in caplog.text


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
    assert caplog.text.count("Encoding") == 1
    assert first.digest == second.digest
    assert all(map(np.array_equal, first.positions.columns(), second.positions.columns()))

    pgn.write_text(pgn.read_text().replace("d4 d5", "d4 d6"))
    assert load(pgn).digest != first.digest
    assert list(pgn.parent.iterdir()) == [pgn]
    assert len(list(cache.iterdir())) == 2


def test_a_damaged_or_unwritable_cache_is_no_obstacle(pgn, cache, monkeypatch, caplog):
    expected = load(pgn).digest
    (file,) = cache.iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert load(pgn).digest == expected

    monkeypatch.setenv("XDG_CACHE_HOME", str(pgn))
    assert load(pgn).digest == expected
    assert "encoded again next time" in caplog.text


def test_a_folder_or_a_file_without_games_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"holds no \.pgn file"):
        load(tmp_path)
    (tmp_path / "packed.pgn").write_bytes(bytes(range(256)))
    with pytest.raises(InputError, match="0 can be used"):
        load(tmp_path)
