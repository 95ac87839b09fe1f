"""The quick copy of a game is a deep copy."""

import copy

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring.games.copying import copier_for


class Box:
    def __init__(self, **attributes):
        vars(self).update(attributes)


def copied(game):
    return copier_for(type(game))(game)


def mutable_parts(value):
    if isinstance(value, list | dict):
        yield id(value)
    if isinstance(value, list | dict | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from mutable_parts(part)


def containers(parts):
    lists = st.lists(parts, max_size=3)
    return lists | lists.map(tuple) | st.dictionaries(st.integers(), parts, max_size=2)


@settings(derandomize=True, deadline=None, database=None)
@given(st.recursive(st.none() | st.integers() | st.text(max_size=2), containers, max_leaves=8))
def test_a_copy_is_equal_and_shares_nothing_that_can_change(value):
    twin = copied(Box(value=value))
    assert twin.value == value
    assert set(mutable_parts(twin.value)).isdisjoint(mutable_parts(value))


def test_two_names_for_one_part_stay_so():
    hand = [1, 2]
    board = np.zeros(2)
    game = Box(hands=[hand, [3]], current=hand, board=board, layers={"top": board})
    game.helper = Box(game=game)
    twin = copied(game)
    assert twin.current is twin.hands[0] is not hand
    assert twin.layers["top"] is twin.board is not board
    assert twin.helper.game is twin


def test_a_class_with_its_own_idea_is_left_to_deepcopy():
    class Slotted:
        __slots__ = ("cells",)

    class Cached(Box):
        def __deepcopy__(self, copies):
            return self

    class Listed(tuple):
        pass

    assert {copier_for(each) for each in (Slotted, Cached, Listed)} == {copy.deepcopy}
