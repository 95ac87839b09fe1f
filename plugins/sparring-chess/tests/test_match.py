import json
import shlex
import sys
from pathlib import Path

import chess
import chess.pgn
import pytest

from sparring.cli import main
from sparring.selfplay import Tally
from sparring_chess.commands import describe_match
from sparring_chess.match import Player, _split_command, play_games, summary

FAKE = shlex.join([sys.executable, str(Path(__file__).with_name("fake_engine.py"))])
WHITES_POINTS = {"1-0": 1, "0-1": 0, "1/2-1/2": 0.5}


def scripted(name, as_white, as_black):
    """A player that makes these moves, whatever the other does."""

    def move(board):
        moves = as_white if board.turn == chess.WHITE else as_black
        return board.parse_san(moves[board.ply() // 2])

    return Player(name, move)


def play_twice(player, opponent):
    """The two games, and their two results."""
    return zip(*play_games(player, opponent, games=2, opening_moves=0, seed=0), strict=True)


def saved_games(path):
    games = []
    with path.open() as file:
        while (game := chess.pgn.read_game(file)) is not None:
            games.append(game)
    return games


def test_results_are_counted_for_the_player_in_both_colours():
    sharp = scripted("sharp", as_white=["e4", "Nc3", "Qh5"], as_black=["e5", "Qh4"])
    fool = scripted("fool", as_white=["f3", "g4"], as_black=["f6", "g5"])
    games, results = play_twice(sharp, fool)
    assert [game.headers["White"] for game in games] == ["sharp", "fool"]
    assert [game.headers["Result"] for game in games] == ["1-0", "0-1"]
    assert results == (Tally(wins=1), Tally(wins=1))

    _, results = play_twice(fool, sharp)
    assert results == (Tally(losses=1), Tally(losses=1))


def test_the_third_repetition_is_a_draw():
    idle = scripted("idle", as_white=["Nf3", "Ng1"] * 2, as_black=["Nf6", "Ng8"] * 2)
    games, results = play_twice(idle, idle)
    assert games[0].headers["Result"] == "1/2-1/2"
    assert games[0].end().ply() == 8
    assert results[0] == Tally(draws=1)


def test_three_points_in_four_are_191_elo():
    figures = summary(Tally(wins=60, draws=30, losses=10))
    assert figures["elo"] == pytest.approx(190.85, abs=0.01)
    assert figures["elo_low"] < figures["elo"] < figures["elo_high"]


def test_no_points_give_only_an_upper_bound():
    text = describe_match({"opponent": "{}", "pgn": "", **summary(Tally(losses=20))})
    # Wilson's bound for 0 of n has odds of 1.96 ** 2 / n.
    assert "Elo difference -inf (95% interval -inf to -287)" in text


def test_a_match_plays_each_opening_from_both_colours_and_saves_it(
    run, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    Path("match-1.pgn").write_text("mine")
    flags = ["--engine", FAKE, "--games", "4", "--option", "Skill Level=0", "--json"]
    capsys.readouterr()
    assert main(["chess", "match", str(run), *flags]) == 0
    assert Path("match-1.pgn").read_text() == "mine"

    figures = json.loads(capsys.readouterr().out)
    games = saved_games(Path(figures["pgn"]))
    assert not any(game.errors for game in games)
    assert [game.headers["Black"] == "Fake 'one'" for game in games] == [True, False, True, False]
    openings = [list(game.mainline_moves())[:2] for game in games]
    assert openings[0] == openings[1] != openings[2] == openings[3]
    points = [WHITES_POINTS[game.headers["Result"]] for game in games]
    assert figures["score"] == (points[0] + 1 - points[1] + points[2] + 1 - points[3]) / 4


@pytest.mark.parametrize("fault", ["exit", "a1h7", "0000"])
def test_an_engine_that_fails_leaves_the_finished_games(run, tmp_path, capsys, fault):
    output = tmp_path / "out.pgn"
    flags = ["--engine", f"{FAKE} {fault}", "--output", str(output)]
    assert main(["chess", "match", str(run), *flags]) == 1
    assert f"are in {output}" in capsys.readouterr().err
    assert len(saved_games(output)) == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--engine", "no-such-engine"], "is not a program"),
        (["--engine", shlex.join([sys.executable, "-c", ""])], "did not start as a UCI engine"),
        (["--engine", FAKE, "--option", "Speed=1"], "does not support option Speed"),
        (["--engine", FAKE, "--option", "Speed"], "NAME=VALUE"),
        (["--engine", FAKE, "--games", "3"], "must be even"),
        (["--engine", FAKE, "--output", __file__], "exists"),
    ],
)
def test_a_faulty_match_is_refused(run, tmp_path, monkeypatch, capsys, flags, message):
    monkeypatch.chdir(tmp_path)
    assert main(["chess", "match", str(run), *flags]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("*.pgn"))


@pytest.mark.parametrize(
    ("platform", "command", "words"),
    [
        (
            "win32",
            r"C:\chess\lc0.exe -w D:\O'Neil\#1",
            [r"C:\chess\lc0.exe", "-w", r"D:\O'Neil\#1"],
        ),
        ("win32", r'"C:\My Games\sf.exe" uci', [r"C:\My Games\sf.exe", "uci"]),
        ("win32", r'"\\server\share\sf.exe"', [r"\\server\share\sf.exe"]),
        ("linux", r"my\ games/sf 'a b'", ["my games/sf", "a b"]),
    ],
)
def test_an_engines_command_is_split_as_its_system_does(monkeypatch, platform, command, words):
    monkeypatch.setattr(sys, "platform", platform)
    assert _split_command(command) == words
