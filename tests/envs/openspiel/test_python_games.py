"""A game that is written in Python can break rules that OpenSpiel's own keep."""

import pytest
from open_spiel.python.games import kuhn_poker

from sparring.errors import EnvError


@pytest.mark.parametrize(
    ("method", "answer", "message"),
    [
        ("returns", [1.0], r"returns must be 2 numbers, one for each player, and are \[1.0\]"),
        ("returns", [None, 1], "reward of 'player_0' .* one real number, and is None"),
        ("returns", [float("nan"), 1], "reward of 'player_0' .* holds NaN"),
        ("legal_actions", [0, 2], "legal actions of 'player_0' .* from 0 to 1, and hold 2"),
        ("legal_actions", [-1], "from 0 to 1, and hold -1"),
        ("chance_outcomes", [(0, 1), (1, 1)], r"must add up to 1, and are \[1, 1\]"),
    ],
)
def test_a_faulty_answer_is_named(make, play, monkeypatch, method, answer, message):
    env = make("openspiel", kuhn_poker.KuhnPokerGame)
    play(env, 4)
    monkeypatch.setattr(kuhn_poker.KuhnPokerState, method, lambda *_: answer)
    with pytest.raises(EnvError, match=message):
        play(env, 4)
