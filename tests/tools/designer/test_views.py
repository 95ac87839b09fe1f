"""Boards and their clicks are learned from play, and a game's own text is shown if it may be."""

import pytest
import yaml

import sparring

COUNT = "pettingzoo:parlour:Count"


def drawing(position):
    board = position["board"]
    marks = "".join(
        "." if cell["colour"] is None else "xo*"[cell["colour"]] for cell in board["cells"]
    )
    return [
        marks[start : start + board["columns"]] for start in range(0, len(marks), board["columns"])
    ]


def clicks(position):
    return {move["name"]: move["clicks"] for move in position["moves"]}


def test_a_piece_that_is_dropped_falls_to_the_bottom_of_the_clicked_column(visit):
    visitor = visit("openspiel:connect_four")
    assert clicks(visitor.position)["x2"] == [[37, 30, 23, 16, 9, 2]]
    visitor.move("x2")
    assert drawing(visitor.position) == ["......."] * 5 + ["..x...."]


def test_a_stone_that_turns_others_over_takes_one_click(visit):
    position = visit("openspiel:othello").position
    assert drawing(position)[3:5] == ["...ox...", "...xo..."]
    assert clicks(position) == {"d3": [[19]], "c4": [[26]], "f5": [[37]], "e6": [[44]]}


def test_a_board_that_starts_full_keeps_both_players_pieces(visit):
    position = visit("openspiel:clobber", rows=3, columns=4).position
    assert drawing(position) == ["xoxo", "oxox", "xoxo"]
    assert clicks(position)["a1b1"] == [[8], [9]]


@pytest.mark.parametrize(("seat", "name", "cells"), [(0, "a2b3", [24, 19]), (1, "f5f4", [11, 17])])
def test_the_clicks_follow_a_games_own_picture_from_either_seat(visit, seat, name, cells):
    visitor = visit("game:breakthrough:Breakthrough", seat)
    visitor.wait()
    assert visitor.position["board"]["fits_picture"]
    assert clicks(visitor.position)[name] == [[cell] for cell in cells]


def test_pettingzoos_picture_has_its_columns_first(visit):
    position = visit("pettingzoo:classic/tictactoe-v3").position
    assert position["board"]["fits_picture"]
    assert clicks(position)["1"] == [[3]]


def test_heaps_are_written_as_numbers_and_clicked(visit):
    position = visit("game:parlour:Sowing").position
    assert "".join(cell["label"] for cell in position["board"]["cells"]) == "456123"
    assert clicks(position) == {"0": [[3]], "1": [[4]], "2": [[5]]}


def test_the_row_that_a_die_closes_is_shaded(visit):
    visitor = visit("game:dice_hex:DiceHex")
    closed = visitor.table.scene.env.games[0].game.closed_row
    cells = visitor.position["board"]["cells"]
    assert [place // 6 for place, cell in enumerate(cells) if cell["shade"]] == [closed] * 6


def test_each_of_three_tokens_has_its_seats_colour(visit):
    visitor = visit("game:trails:Trails", seat=1)
    letters = str.maketrans("012#", "xo*.", " ")
    assert drawing(visitor.position) == visitor.position["text"].translate(letters).splitlines()


@pytest.mark.parametrize(
    ("args", "is_shown"),
    [
        ({}, True),
        ({"blind": True}, False),
        ({"dice": True}, False),
        ({"dice": True, "declares": True}, True),
        ({"declares": False}, False),
    ],
)
def test_an_envs_own_text_is_shown_only_where_nothing_is_hidden(
    command, run_of, visit, args, is_shown
):
    printed = command("play", run_of(COUNT, **args), typed="add1\n" * 3)
    assert "Moves: 0:add1  1:add2" in printed
    assert ("The sum is" in printed) == ("bob plays add" in printed) == is_shown
    assert ("The sum is" in visit(COUNT, **args).position["text"]) == is_shown


def test_init_goes_by_what_an_env_declares():
    def trainer(**args):
        starter = sparring.starter_config(COUNT, overrides={"environment.args": args})
        return {each["trainer_type"] for each in yaml.safe_load(starter)["behaviors"].values()}

    assert trainer(dice=True) == {"averaged_mmd"}
    assert trainer(dice=True, declares=True) == {"ppo"}


def test_the_terminal_shows_a_seats_own_text_and_the_public_moves(command, run_of):
    printed = command("play", run_of("game:oh_hell:OhHell"), "--seat", 1)
    assert "player_0 plays bid" in printed
    assert "Your hand: " in printed
    assert "holds" not in printed
