"""The game in examples/batched has Connect Four's rules, and its config learns."""

import re
from pathlib import Path

import numpy as np
import pytest

import sparring

FOLDER = Path(__file__).parents[2] / "examples" / "batched"


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)


def test_random_games_go_as_in_openspiel(make, act):
    pyspiel = pytest.importorskip("pyspiel")
    game = pyspiel.load_game("connect_four")
    env = make("batched", "four_in_a_row:FourInARow")
    rng = np.random.default_rng(0)
    step = env.reset(0)
    for _ in range(30):
        state = game.new_initial_state()
        while not state.is_terminal():
            mover = step.deciding["player"]
            assert mover.slot.tolist() == [state.current_player()]
            assert np.flatnonzero(mover.mask).tolist() == state.legal_actions()
            move = rng.choice(state.legal_actions())
            state.apply_action(move)
            step = act(env, move)
        assert list(step.results[0].scores.values()) == state.returns()


def test_the_config_soon_beats_random_play_and_can_be_played(command):
    overrides = {"stats_writers": [], "behaviors.player.self_play.measure_games": 0}
    run = sparring.train(
        FOLDER / "four_in_a_row.yaml", run_id="four", seed=0, max_steps=80_000, overrides=overrides
    )
    assert sparring.evaluate(run, episodes=200).mean_reward > 0.4  # Wins less losses.
    shown = command("play", "results/four", typed="3\nq\n")
    assert re.search(r"\n[.o] [.o] [.o] x [.o] [.o] [.o]\n0 1 2 3 4 5 6", shown)
