"""AlphaZero's targets, what it learns, and what it refuses."""

from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch

import sparring
from sparring.algorithms.alphazero_targets import lambda_returns, turned_at_random
from sparring.envs import DECIDING, TERMINATED, TRUNCATED
from sparring.errors import EnvError, TrainerConfigError
from sparring.games import Symmetry
from sparring.testing import Sticks, check_trainer

STICKS = {"type": "game", "id": "sparring.testing:Sticks", "copies": 32}


def train(environment=STICKS, env=None, hyperparameters=None, run=None, **keys):
    small = {"simulations": 8, "batch_size": 32, "buffer_size": 1000, "workers": 1}
    behavior = {
        "trainer_type": "alphazero",
        "hyperparameters": small | (hyperparameters or {}),
        "network_settings": {"hidden_units": 32},
        "max_steps": 400,
        **keys,
    }
    config = {"environment": environment, "behaviors": {"player": behavior}, "stats_writers": []}
    return sparring.train(config, env=env, seed=1, **(run or {}))


def turns(last_status):
    """Two turns of player 1 with the search values 0.2 and 0.6 for it, and a last row."""
    own = np.float32([0.2, 0.6, 0.8 * (last_status == DECIDING)])
    columns = {
        "search_value": np.stack([-own, own], axis=1),
        "info/returns": np.float32([[0, 0], [0, 0], [1, -1]]),
        "player": np.ones(3, int),
    }
    status = np.array([DECIDING, DECIDING, last_status])
    return SimpleNamespace(columns=columns, next=np.array([1, 2, -1]), status=status)


@pytest.mark.parametrize(
    ("last_status", "lambd", "expected"),
    [
        (TERMINATED, 0, [0.2, 0.6]),
        (TERMINATED, 1, [-1, -1]),
        (TERMINATED, 0.5, [0.1 + 0.5 * (0.3 - 0.5), 0.3 - 0.5]),
        (DECIDING, 0.5, [0.1 + 0.5 * (0.3 + 0.4), 0.3 + 0.4]),
        (TRUNCATED, 0.5, [0.1 + 0.5 * 0.6, 0.6]),
    ],
)
def test_a_value_target_is_the_lambda_return_from_the_mover(last_status, lambd, expected):
    targets = lambda_returns(turns(last_status), np.array([0, 1]), lambd)
    assert targets[:, 0] == pytest.approx(expected, abs=1e-6)
    assert targets[:, 1] == pytest.approx(-np.array(expected), abs=1e-6)


def test_a_symmetry_turns_the_view_the_mask_and_the_policy_together():
    rollout = SimpleNamespace(
        obs=(np.float32([[5, 6, 7]]),),
        mask=np.array([[True, True, False]]),
        columns={"search_policy": np.float32([[0.75, 0.25, 0]])},
    )
    shift = Symmetry(np.array([1, 2, 0]), np.array([1, 2, 0]))
    (views,), mask, policy = turned_at_random(
        rollout, np.zeros(20, int), [shift], np.random.default_rng(0)
    )
    rows = {tuple(row) for row in np.hstack([views, mask, policy]).tolist()}
    assert rows == {(5, 6, 7, 1, 1, 0, 0.75, 0.25, 0), (6, 7, 5, 1, 0, 1, 0.25, 0, 0.75)}


def test_the_network_alone_learns_the_moves_and_values_in_the_games_own_units():
    class ForStakes(Sticks):
        def returns(self):
            result = super().returns()
            return result and [300 if each > 0 else 100 for each in result]

    run = train({"copies": 32}, ForStakes, {"learning_rate": 0.01}, max_steps=4000)
    agent = sparring.load_agent(run)
    game = ForStakes(np.random.default_rng(0))
    for game.sticks in range(1, 9):
        is_lost = game.sticks % 3 == 0
        assert agent.analyze(game).value == pytest.approx(100 if is_lost else 300, abs=40)
        assert is_lost or agent.predict(game) == game.sticks % 3 - 1


def test_a_game_that_is_always_drawn_gets_one_warning(monkeypatch, caplog):
    class Drawn(Sticks):
        def returns(self):
            return super().returns() and [0, 0]

    monkeypatch.setattr("sparring.algorithms.alphazero.PATIENCE", 200)
    train({"copies": 8}, Drawn)
    assert caplog.text.count("has learned nothing") == 1


@pytest.mark.parametrize("players", [1, 3])
def test_any_number_may_play(players):
    trainer = train(STICKS | {"args": {"players": players}}).trainers["player"]
    assert trainer.replay.rollout.columns["search_value"].shape[1] == players


@pytest.mark.parametrize("head", ["dueling", "linear"])
def test_it_takes_heads_and_encoders_by_name(registry, head):
    if head not in registry.names("head"):
        pytest.skip("needs sparring-baselines")
    network = {"value_head": head, "policy_head": head, "vector_encoder": "mlp"}
    assert check_trainer("alphazero", {"network_settings": network}) == ["game", "self_play"]


def test_a_run_with_workers_resumes_exactly_on_fewer_cores_and_leaves_no_process(monkeypatch):
    class Loaded(Sticks):  # A worker cannot import it.
        def play(self, action, rng):
            super().play(action if rng.random() < 0.8 else 0, rng)

    def train_to(steps, **run):
        hyperparameters = {"workers": 2, "learning_rate_schedule": "constant"}
        self_play = {"matchmaker": "latest", "opening_moves": 2, "measure_games": 0}
        stop = [lambda event: event.steps >= steps and event.stop()]
        run = {"callbacks": stop, **run}
        keys = {"self_play": self_play, "summary_freq": 100, "max_steps": 10**6}
        return train({"copies": 48}, Loaded, hyperparameters, run, **keys).trainers["player"]

    children = len(psutil.Process().children())
    monkeypatch.setattr("sparring.search.selfplay_search.usable_cores", lambda: 2)
    unbroken = train_to(800, run_id="unbroken")
    assert len(psutil.Process().children()) == children

    monkeypatch.setattr("sparring.search.selfplay_search.usable_cores", lambda: 1)
    train_to(300, run_id="broken")
    resumed = train_to(800, run_id="broken", resume=True)
    assert resumed.steps == unbroken.steps
    torch.testing.assert_close(
        resumed.network.state_dict(), unbroken.network.state_dict(), rtol=0, atol=0
    )


def test_a_fault_of_the_rules_in_a_worker_ends_the_run_with_its_line(monkeypatch):
    trainer_process = psutil.Process().pid

    class Homesick(Sticks):
        def play(self, action, rng):
            assert psutil.Process().pid == trainer_process, "not at home"
            super().play(action, rng)

    monkeypatch.setattr("sparring.search.selfplay_search.usable_cores", lambda: 2)
    with pytest.raises(EnvError, match=r"(?s)Worker 1 .* failed.*not at home.*line \d+, in play"):
        train({"copies": 32}, Homesick, {"workers": 2})


@pytest.mark.parametrize(
    ("environment", "keys", "message"),
    [
        ({"type": "openspiel", "id": "leduc_poker"}, {}, "a search would see the cards"),
        ({"type": "pettingzoo", "id": "classic/tictactoe-v3"}, {}, "rules as a plain class"),
        (STICKS, {"network_settings": {"memory": {"sequence_length": 2}}}, "memory: a search"),
        (STICKS, {"reward_signals": {"extrinsic": {"gamma": 0.9}}}, "gamma: has no effect"),
        (STICKS, {"reward_signals": {"rnd": {}}}, "only from the game's result"),
        (STICKS, {"time_horizon": 5}, "time_horizon: has no effect"),
    ],
)
def test_what_it_cannot_do_is_refused(environment, keys, message):
    with pytest.raises(TrainerConfigError, match=message):
        train(environment, **keys)
