import io
import json
import shlex
import sys
from pathlib import Path

import chess
import chess.pgn
import pytest

import sparring
from sparring.cli import main
from sparring.selfplay import Tally
from sparring_chess.commands import describe
from sparring_chess.match import Player, play_games, summary
from sparring_chess.uci import answers

FAKE = shlex.join([sys.executable, str(Path(__file__).with_name("fake_engine.py"))])


@pytest.fixture
def ask(run):
    network = sparring.load_trainer(run).network
    return lambda *lines: list(answers(network, lines))


def read_games(path):
    with path.open() as file:
        return list(iter(lambda: chess.pgn.read_game(file), None))


def test_the_command_speaks_nothing_but_uci(run, monkeypatch, capsys):
    said = b"uci\r\n\xff\n\nsetoption name Hash value 1\nwell isready\nposition startpos moves e2e4\ngo\nquit\nisready\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(said)))
    capsys.readouterr()
    assert main(["chess", "uci", str(run)]) == 0
    *greeting, move = capsys.readouterr().out.splitlines()
    assert greeting == ["id name Sparring", "id author Sparring", "uciok", "readyok"]
    board = chess.Board()
    board.push_uci("e2e4")
    assert chess.Move.from_uci(move.removeprefix("bestmove ")) in board.legal_moves


def test_the_engine_plays_only_what_is_legal_and_asked_for(ask):
    assert (
        ask("position fen k7/8/1Q6/8/8/8/7p/K7 b - - 0 1", "go")[0][:-1] == "bestmove h2h1"
    )  # It must promote.
    assert ask("position fen 7k/8/8/8/8/8/1q6/K7 w - - 0 1", "go wtime 5") == ["bestmove a1b2"]
    assert ask("position startpos moves f2f3 e7e5 g2g4 d8h4", "go") == ["bestmove 0000"]
    assert ask("position startpos", "go searchmoves h2h3 e2e5 depth 1") == ["bestmove h2h3"]
    for faulty in ("position startpos moves e2e5", "position fen what", "position"):
        remark, move = ask(faulty, "go")
        assert remark.startswith("info string") and move == "bestmove 0000"


@pytest.mark.parametrize(("kind", "end"), [("infinite", "stop"), ("ponder", "ponderhit")])
def test_an_open_ended_search_answers_once_and_only_when_told(ask, kind, end):
    assert ask(f"go {kind} searchmoves a2a3", "isready", end, "stop") == [
        "readyok",
        "bestmove a2a3",
    ]


def test_results_are_counted_for_the_player_in_both_colours():
    def player(name, white, black):
        return Player(
            name, lambda board: board.parse_san((white if board.turn else black)[board.ply() // 2])
        )

    sharp = player("sharp", ["e4", "Nc3", "Qh5"], ["e5", "Qh4"])
    fool = player("fool", ["f3", "g4"], ["f6", "g5"])
    games, results = zip(*play_games(sharp, fool, 2, 0, 0), strict=True)
    assert [(game.headers["White"], game.headers["Result"]) for game in games] == [
        ("sharp", "1-0"),
        ("fool", "0-1"),
    ]
    assert results == (Tally(wins=1), Tally(wins=1))
    assert [result for _, result in play_games(fool, sharp, 2, 0, 0)] == [Tally(losses=1)] * 2
    idle = player("idle", ["Nf3", "Ng1"] * 2, ["Nf6", "Ng8"] * 2)
    game, result = next(play_games(idle, idle, 2, 0, 0))
    assert (game.headers["Result"], game.end().ply(), result) == ("1/2-1/2", 8, Tally(draws=1))


def test_three_points_in_four_are_191_elo_and_no_points_have_only_an_upper_bound():
    figures = summary(Tally(wins=60, draws=30, losses=10))
    assert figures["elo_low"] < figures["elo"] == pytest.approx(190.85, abs=0.01)
    assert figures["elo_high"] > figures["elo"]
    # Wilson's bound for 0 of n has odds of 1.96 ** 2 / n.
    text = describe({"opponent": "{}", "pgn": "", **summary(Tally(losses=20))})
    assert "Elo difference -inf (95% interval -inf to -287)" in text


def test_a_match_plays_each_opening_from_both_colours_and_saves_it(
    run, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    Path("match-1.pgn").write_text("mine")
    capsys.readouterr()
    assert (
        main(
            [
                "chess",
                "match",
                str(run),
                "--engine",
                FAKE,
                "--games",
                "4",
                "--option",
                "Skill Level=0",
                "--json",
            ]
        )
        == 0
    )
    figures = json.loads(capsys.readouterr().out)
    games = read_games(Path(figures["pgn"]))
    assert Path("match-1.pgn").read_text() == "mine" and not any(game.errors for game in games)
    assert [game.headers["Black"] == "Fake 'one'" for game in games] == [True, False, True, False]
    openings = [list(game.mainline_moves())[:2] for game in games]
    assert openings[0] == openings[1] != openings[2] == openings[3]
    points = [{"1-0": 1, "0-1": 0, "1/2-1/2": 0.5}[game.headers["Result"]] for game in games]
    assert figures["score"] == (points[0] + 1 - points[1] + points[2] + 1 - points[3]) / 4


@pytest.mark.parametrize("fault", ["exit", "a1h7", "0000"])
def test_an_engine_that_fails_leaves_the_finished_games(run, tmp_path, capsys, fault):
    output = tmp_path / "out.pgn"
    assert (
        main(["chess", "match", str(run), "--engine", f"{FAKE} {fault}", "--output", str(output)])
        == 1
    )
    assert f"are in {output}" in capsys.readouterr().err and len(read_games(output)) == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--engine", "no-such-engine"], "is not a program"),
        (["--engine", shlex.join([sys.executable, "-c", ""])], "did not start as a UCI engine"),
        (["--engine", FAKE, "--option", "Speed=1"], "does not support option Speed"),
        (["--engine", FAKE, "--option", "Speed"], "NAME=VALUE"),
        (["--engine", FAKE, "--games", "3"], "must be even"),
        (["--engine", FAKE, "--output", __file__], "exists"),
    ],
)
def test_a_faulty_match_is_refused(run, tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    assert main(["chess", "match", str(run), *words]) == 2
    assert message in capsys.readouterr().err and not list(tmp_path.glob("*.pgn"))
