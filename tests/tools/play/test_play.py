import re
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sparring.tools.play.human import HumanPlayer
from sparring.tools.play.text_view import TextView

# The cells that are taken are refused, so the next free one is played.
EVERY_CELL = "\n".join("012345678" * 9) + "\n"


def test_a_game_is_played_to_its_end_and_the_last_board_is_shown(command, trained):
    printed = command("play", trained("noughts"), typed=EVERY_CELL)
    board, verdict = printed.strip().split("\n\n")[-2:]
    cells = np.array([row.split() for row in board.splitlines()[-3:]])
    lines = {"".join(line) for line in (*cells, *cells.T, cells.diagonal(), cells[::-1].diagonal())}
    if "xxx" in lines:
        assert verdict.startswith("You win.")
    elif "ooo" in lines:
        assert verdict.startswith("You lose.")
    else:
        assert verdict.startswith("A draw.")
        assert "." not in cells


@pytest.mark.parametrize("seat", ["1", "player_1"])
def test_in_the_second_seat_the_agent_opens(command, trained, seat):
    printed = command("play", trained("noughts"), "--seat", seat)
    assert re.match(r"You are player_1.*\nplayer_0 plays x\(\d,\d\)", printed)


@pytest.mark.parametrize("leave", ["", "q\n"])
def test_bad_input_asks_again_and_leaving_is_no_error(command, trained, leave):
    printed = command("play", trained("noughts"), typed=f"\n9\n-1\n²\n4 4\n X(1,1) \n4\n{leave}")
    # The last 4 is refused too, because the centre is taken by then.
    assert printed.count("is not a legal move") == 6
    assert printed.endswith("You left the game.\n")


def test_moves_that_are_named_by_numbers_are_chosen_by_name(monkeypatch, capsys):
    class Bids(TextView):
        def view(self, behavior, agent):
            return ""

        def moves(self, behavior, agent):
            return {0: "1", 1: "2"}

    monkeypatch.setattr("builtins.input", lambda prompt: "1")
    assert HumanPlayer(Bids(None), "player").decide(None).discrete.tolist() == [[0]]
    assert "Moves: 1  2" in capsys.readouterr().out


def test_the_agents_hidden_moves_are_not_shown(command, trained):
    printed = command("play", trained("phantom"), "--seat", 1)
    assert "plays" not in printed
    assert "x" not in printed


def test_only_your_own_card_is_shown(command, trained):
    dealt = command("play", trained("kuhn"), "--watch", "--seed", 3).split()[:2]
    for seat, card in enumerate(dealt):
        printed = command("play", trained("kuhn"), "--seed", 3, "--seat", seat, typed="bet\n")
        assert set(re.findall(r"Your card: (\d)", printed)) == {card}
        assert " ".join(dealt) not in printed


def test_a_simultaneous_move_is_told_only_after_yours(command, trained):
    printed = command("play", trained("rps"), "--seat", 1, typed="paper\n")
    assert printed.index("Your move") < printed.index("player_0 plays")
    verdicts = {"Rock": "You win.", "Paper": "A draw.", "Scissors": "You lose."}
    assert verdicts[re.search(r"plays (\w+)", printed)[1]] in printed


def test_a_predictable_agent_is_not_the_default_where_it_could_be_exploited(command, trained):
    def moves(*flags):
        words = ["play", trained("rps"), "--games", 20, "--seed", 0, *flags]
        printed = command(*words, typed="0\n" * 20)
        return set(re.findall(r"plays (\w+)", printed))

    assert len(moves()) == 3
    assert len(moves("--deterministic")) == 1


def test_a_pettingzoo_board_is_drawn_from_the_seats_observation(command, trained):
    printed = command("play", trained("zoo"), typed="5\n")
    assert re.search(r"[.o] [.o] [.o]\n[.o] [.o] x\n[.o] [.o] [.o]", printed)


def test_one_sides_checkpoint_is_joined_by_the_rest_of_its_run(command, trained):
    checkpoint = next(trained("kuhn").glob("second/*.safetensors"))
    assert "Game 1: " in command("play", checkpoint, "--watch")


def test_an_opponent_takes_the_other_seat(command, trained):
    printed = command("play", trained("four"), "--opponent", "mcts:200", "--seat", 1, "--seed", 0)
    assert printed.endswith("0 1 2 3 4 5 6\n\nGame 1: player_0 1, player_1 -1.\n")


def test_an_env_that_renders_text_is_watched_in_the_terminal(command, trained):
    printed = command("play", trained("lake"), "--watch", "--games", 2, "--seed", 0)
    assert "FHFH" in printed
    assert "Game 2: return " in printed


def test_a_gif_has_a_frame_for_every_position_and_rests_on_the_last(command, trained):
    moves = command("play", trained("noughts"), "--watch").count(" plays ")
    command("play", trained("noughts"), "--gif", "game.gif")
    with Image.open("game.gif") as gif:
        assert gif.n_frames == moves + 1
        gif.seek(moves)
        assert gif.info["duration"] == 1500


def test_a_gif_is_bounded_and_replaces_nothing_unasked(command, trained, monkeypatch):
    monkeypatch.setattr("sparring.tools.play.animation.MAX_FRAMES", 3)
    Path("zoo.gif").write_text("mine")
    assert "--force" in command("play", trained("zoo"), "--gif", "zoo.gif", status=2)
    assert Path("zoo.gif").read_text() == "mine"
    command("play", trained("zoo"), "--gif", "zoo.gif", "--force", "--games", 1000)
    with Image.open("zoo.gif") as gif:
        assert (gif.n_frames, gif.size) == (3, (480, 480))


def test_a_missing_renderer_is_one_message(command, trained, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygame", None)
    error = command("play", trained("pole"), "--gif", "pole.gif", status=2)
    assert "pygame is not installed" in error


@pytest.mark.parametrize(
    ("run", "flags", "message"),
    [
        ("noughts", "--seat 2", "0 (player_0), 1 (player_1)"),
        ("noughts", "--watch --seat 1", "--seat has no effect"),
        ("noughts", "--gif game.mp4", "ends in .gif"),
        ("noughts", "--games 0", "--games must be"),
        ("pole", "", "only one player"),
        ("lake", "--opponent random", "only one team"),
        ("duel", "", "not one choice from a list"),
        ("duel", "--watch", "cannot be watched"),
        ("duel", "--gif duel.gif", "no render mode rgb_array"),
    ],
)
def test_what_cannot_be_shown_is_refused(command, trained, run, flags, message):
    assert message in command("play", trained(run), *flags.split(), status=2)
