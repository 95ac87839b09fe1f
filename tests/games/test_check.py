"""Each fault of a plain class gets one message in its author's terms."""

import random

import numpy as np
import pytest

from sparring.errors import InputError
from sparring.games import check_game


class Row:
    """Players fill a row of four cells in turn, and the owner of both ends wins."""

    num_players, num_actions, perfect_information = 2, 4, True

    def __init__(self, rng):
        self.cells = [-1] * 4
        self.player = 0

    def legal_actions(self):
        return [cell for cell, owner in enumerate(self.cells) if owner < 0]

    def play(self, action, rng):
        self.cells[action] = self.player
        self.player = 1 - self.player

    def returns(self):
        if -1 in self.cells:
            return None
        return [float(self.cells[0] == self.cells[3] == seat) for seat in range(2)]

    def observe(self, player):
        return np.array(self.cells) == player


def variant(**members):
    return type("Variant", (Row,), members)


def test_a_seats_text_and_picture_are_checked_for_every_seat():
    with pytest.raises(InputError, match="text must return a string, and gave 1"):
        check_game(variant(text=lambda self, player: player or "first"))
    with pytest.raises(InputError, match="picture must return RGB bytes"):
        check_game(variant(picture=lambda self, seat: np.zeros((2, 2, 3 + seat), np.uint8)))
    assert check_game(variant(text="An attribute of that name is not called.")).games == 100


def fault_of(game_class, **args):
    with pytest.raises(InputError) as refusal:
        check_game(game_class, args)
    return str(refusal.value)


def test_a_sound_game_is_described():
    mirrored = variant(symmetries=lambda _, view, moves: [(view, moves), (view[::-1], moves[::-1])])
    report = check_game(mirrored, games=600)
    assert (report.games, report.mean_moves, report.mean_choices) == (600, 4, (4 + 3 + 2 + 1) / 4)
    assert report.mean_returns == pytest.approx([1 / 6, 1 / 6], abs=0.05)  # 1 of 6 pairs of cells.
    assert (report.has_chance, report.symmetries, report.unproved_symmetries) == (False, 1, 0)


@pytest.mark.parametrize(
    "members",
    [
        {"legal_actions": lambda game: np.flatnonzero(np.array(game.cells) < 0)},
        {"legal_actions": lambda game: set(Row.legal_actions(game))},
        {"legal_actions": lambda game: tuple(map(np.int8, Row.legal_actions(game)))},
        {
            "legal_actions": lambda game: 2 * Row.legal_actions(game),
            "symmetries": lambda _, view, moves: [(view[::-1], moves[::-1])],
        },
        {"observe": lambda game, player: game.cells},
        {"observe": lambda game, player: [game.cells[:2], game.cells[2:]]},
        {"returns": lambda game: Row.returns(game) and np.array(Row.returns(game), np.float16)},
        {"num_actions": property(lambda game: np.int64(4))},
    ],
)
def test_answers_may_come_in_any_usual_type(members):
    assert check_game(variant(**members)).mean_moves == 4


def shallow_copy(game):
    twin = object.__new__(type(game))
    vars(twin).update(vars(game))
    return twin


def forgetful_copy(game):
    twin = type(game)(None)
    twin.cells = list(game.cells)
    return twin


def playing_with(draw):
    def play(game, action, rng):
        Row.play(game, action, rng)
        game.player = int(draw(game) < 0.5)

    return play


def keeping_rng(game, rng):
    Row.__init__(game, rng)
    game.rng = rng


def counting_looks(game, player):
    game.looks = getattr(game, "looks", 0) + 1
    return [game.looks]


def making_rng(game, rng):
    Row.__init__(game, rng)
    game.dice = random.Random(int(rng.integers(1000)))


def rolling_for_a_cell(game, action, rng):
    """The move is made, and then perhaps a free cell goes to the mover too."""
    mover = game.player
    Row.play(game, action, rng)
    if (free := Row.legal_actions(game)) and rng.random() < 0.5:
        game.cells[rng.choice(free)] = mover


def test_symmetries_are_told_apart_under_chance():
    right = variant(play=rolling_for_a_cell, symmetries=lambda _, a, b: [(a[::-1], b[::-1])])
    assert check_game(right).unproved_symmetries == 0
    wrong = variant(play=rolling_for_a_cell, symmetries=lambda _, a, b: [(a[::-1], b)])
    assert "however chance falls" in fault_of(wrong)


UNSEEDED = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"returns": lambda game: None}, "no legal action, though returns() says"),
        ({"play": lambda game, action, rng: None}, "not ended after 10,000 random moves"),
        ({"copy": shallow_copy}, "A copy shares state with its original"),
        ({"copy": forgetful_copy}, "A copy does not play on as its original would: player"),
        ({"copy": lambda game: game}, "must return a new Variant, and gave the game itself"),
        ({"copy": lambda game: None}, "must return a new Variant, and gave None"),
        ({"play": playing_with(lambda _: random.random())}, "drew from the module random"),
        ({"play": playing_with(lambda _: np.random.rand())}, "drew from the module random"),
        ({"play": playing_with(lambda _: UNSEEDED.random())}, "chance comes from outside rng"),
        (
            {"__init__": keeping_rng, "play": playing_with(lambda game: game.rng.random())},
            "drew from the generator that the constructor was given",
        ),
        (
            {"__init__": making_rng, "play": playing_with(lambda game: game.dice.random())},
            "its own generator self.dice",
        ),
        ({"observe": counting_looks}, "changed when the game was only looked at"),
        ({"observe": lambda game, _: [0, *Row.legal_actions(game)]}, "shape [4], and at the start"),
        ({"observe": lambda game, _: [np.nan]}, "array of finite numbers, and gave [nan]"),
        ({"observe": lambda game, _: {"cells": 1}}, "array of finite numbers, and gave {'cells'"),
        ({"observe": lambda game, _: 3}, "its array has the shape []"),
        (
            {"observe": lambda game: game.cells},
            "observe must be a method that takes (self, player)",
        ),
        ({"returns": lambda game: [0, 0]}, "Every game is over at its start"),
        ({"returns": lambda game: Row.returns(game) and 1}, "2 finite numbers, one for each"),
        ({"legal_actions": lambda game: [1, 4]}, "from 0 to 3, which is num_actions less 1"),
        ({"legal_actions": lambda game: [True] * 4}, "whole numbers from 0 to 3"),
        ({"legal_actions": lambda game: iter([0])}, "must return a list of ints"),
        ({"num_players": 1}, "player must be a whole number from 0 to 0, and is 1"),
        ({"num_actions": 10**9}, "num_actions must be a whole number from 1 to 65,536"),
        ({"perfect_information": "yes"}, "must be True or False, and is 'yes'"),
        ({"symmetries": lambda _, view, moves: [(view[::-1], moves)]}, "A symmetry is wrong"),
        (
            {"symmetries": lambda _, view, moves: [(np.roll(view, 1), np.roll(moves, 1))]},
            "returns() is not the image",
        ),
        ({"symmetries": lambda _, view, moves: [(-view, moves)]}, "may only rearrange"),
        ({"symmetries": lambda _, view, moves: [view]}, "must yield pairs"),
        ({"picture": lambda game: np.zeros((3, 3))}, "RGB bytes [height, width, 3]"),
        ({"action_name": lambda game, action: "abc"[action]}, "raised IndexError"),
    ],
)
def test_a_fault_is_named(members, message):
    assert message in fault_of(variant(**members))


def test_a_board_that_all_games_share_is_found():
    class Shared(Row):
        cells = [-1] * 4

        def __init__(self, rng):
            self.player = 0

    assert "games share a list or an array" in fault_of(Shared)


def test_an_exception_shows_its_line_and_moves_that_repeat_it():
    def play(game, action, rng):
        Row.play(game, action, rng)
        if game.cells == [0, 1, -1, 0]:
            np.zeros(2).reshape(3)  # The line to blame.

    lines = fault_of(variant(play=play, __str__=lambda game: f"<{game.cells}>")).splitlines()
    assert "raised ValueError: cannot reshape" in lines[0]
    assert lines[1].startswith(f"{__file__}, line ")
    assert lines[2].endswith("# The line to blame.")
    assert lines[3].rpartition(": ")[2] in ("0 1 3", "3 1 0")
    assert lines[-1].strip() == "<[0, 1, -1, 0]>"


def test_all_that_is_missing_is_listed_at_once():
    class Bare:
        num_players = 2

        def __init__(self, rng):
            self.player = 0

    message = fault_of(Bare)
    assert all(name in message for name in ("num_actions", "legal_actions(self)", "observe(self"))
    assert "num_players" not in message


def test_an_argument_that_the_constructor_lacks_is_named():
    assert "is started with (rng, size=...), and its constructor takes (rng)" in fault_of(
        Row, size=3
    )


def test_symmetries_are_tried_where_games_start_at_random():
    def deal(game, rng):
        Row.__init__(game, rng)
        game.cells[rng.integers(4)] = 0

    def shifted(game, view, moves):
        yield np.roll(view, 1), np.roll(moves, 1)

    assert "A symmetry is wrong" in fault_of(variant(__init__=deal, symmetries=shifted))


def test_lookalikes_with_other_legal_moves_get_a_warning_unless_something_is_hidden(caplog):
    # A player of Row does not see the other's cells, though they decide what it may play.
    check_game(variant(perfect_information=False))
    check_game(variant(observe=lambda self, player: self.cells))
    assert caplog.messages == []

    check_game(Row)
    (warning,) = caplog.messages
    assert "Row has perfect_information = True, but two positions look the same" in warning
    assert warning.count("The legal actions were") == 2
