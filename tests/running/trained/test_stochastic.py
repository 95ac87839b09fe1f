"""With `stochastic: true` a trained agent draws its moves, unless it is told not to."""

import json

import pyspiel
import pytest

import sparring
from sparring.storage import load_demonstration


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Two runs that are nearly uniform at rock, paper, scissors, by their `stochastic`."""
    folder = tmp_path_factory.mktemp("stochastic")
    paths = {}
    for stochastic in (False, True):
        settings = {"max_steps": 8, "stochastic": stochastic, "self_play": {"measure_games": 0}}
        environment = {"type": "openspiel", "id": "matrix_rps"}
        config = {"environment": environment, "behaviors": {"a": settings}, "stats_writers": []}
        paths[stochastic] = sparring.train(
            config, run_id=str(stochastic), results_dir=folder, seed=1
        )
    return paths


@pytest.mark.parametrize(
    ("stochastic", "options", "different_moves"),
    [
        (False, {}, 1),
        (True, {}, 3),
        (True, {"deterministic": True}, 1),
        (False, {"deterministic": False}, 3),
    ],
)
def test_predict_follows_the_key_unless_told(runs, stochastic, options, different_moves):
    agent = sparring.load_agent(runs[stochastic], seed=0)
    view = (pyspiel.load_game("matrix_rps").new_initial_state(), 0)
    assert len({agent.predict(view, **options) for _ in range(60)}) == different_moves
    assert len(set(agent.predict_batch([view] * 60, **options).tolist())) == different_moves


@pytest.mark.parametrize(
    ("stochastic", "same", "other"),
    [(True, "--stochastic", "--deterministic"), (False, "--deterministic", "--stochastic")],
)
def test_evaluate_follows_the_key_unless_told(runs, command, stochastic, same, other):
    def scores(*flags):
        return json.loads(command("evaluate", runs[stochastic].path, "--json", *flags))["a"]

    assert scores() == scores(same) != scores(other)
    assert sparring.evaluate(runs[stochastic]).mean_reward == pytest.approx(scores()["mean_reward"])


def test_a_recording_draws_too(runs, command):
    command("record", runs[True].path, "--output", "demo.safetensors", "--episodes", 40)
    episodes = load_demonstration("demo.safetensors")
    assert {int(episode.discrete[0, 0]) for episode in episodes} == {0, 1, 2}
