import io
import sys

import chess
import pytest

import sparring
from sparring.cli import main
from sparring_chess.uci import answers


@pytest.fixture
def ask(run):
    """Send lines to a fresh engine, and list its answers."""
    network = sparring.load_trainer(run).network
    return lambda *lines: list(answers(network, lines))


def test_the_command_speaks_nothing_but_uci(run, monkeypatch, capsys):
    said = (
        b"uci\r\n"
        b"\xff\n"
        b"\n"
        b"setoption name Hash value 1\n"
        b"well isready\n"
        b"position startpos moves e2e4\n"
        b"go\n"
        b"quit\n"
        b"isready\n"
    )
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(said)))
    capsys.readouterr()
    assert main(["chess", "uci", str(run)]) == 0

    *greeting, move = capsys.readouterr().out.splitlines()
    assert greeting == ["id name Sparring", "id author Sparring", "uciok", "readyok"]
    board = chess.Board()
    board.push_uci("e2e4")
    assert chess.Move.from_uci(move.removeprefix("bestmove ")) in board.legal_moves


def test_the_engine_plays_only_what_is_legal_and_asked_for(ask):
    # Black's only moves are to promote the pawn, to any piece.
    (promotion,) = ask("position fen k7/8/1Q6/8/8/8/7p/K7 b - - 0 1", "go")
    assert promotion[:-1] == "bestmove h2h1"
    assert ask("position fen 7k/8/8/8/8/8/1q6/K7 w - - 0 1", "go wtime 5") == ["bestmove a1b2"]
    assert ask("position startpos moves f2f3 e7e5 g2g4 d8h4", "go") == ["bestmove 0000"]
    assert ask("position startpos", "go searchmoves h2h3 e2e5 depth 1") == ["bestmove h2h3"]


def test_a_faulty_position_gets_a_remark_and_no_move(ask):
    for faulty in ("position startpos moves e2e5", "position fen what", "position"):
        remark, move = ask(faulty, "go")
        assert remark.startswith("info string")
        assert move == "bestmove 0000"


@pytest.mark.parametrize(("kind", "end"), [("infinite", "stop"), ("ponder", "ponderhit")])
def test_an_open_ended_search_answers_once_and_only_when_told(ask, kind, end):
    answered = ask(f"go {kind} searchmoves a2a3", "isready", end, "stop")
    assert answered == ["readyok", "bestmove a2a3"]
