"""A simulator shows what the env shows, and OpenSpiel's symmetries are true."""

import contextlib
import pickle
import sys
from types import SimpleNamespace

import attrs
import numpy as np
import pytest

from sparring.config import load_config
from sparring.discovery import discover
from sparring.envs import Actions, EnvContext
from sparring.errors import TrainerConfigError
from sparring.games import OVER, Positions
from sparring.running import evaluate_run, run_training
from sparring.search.player import Budget
from sparring.selfplay import build_opponent
from sparring.tools.entrants import build_player
from sparring.training import RandomActor


def open_game(env_type, env_id, **keys):
    config = load_config({"environment": {"type": env_type, "id": env_id, "copies": 1, **keys}})
    return contextlib.closing(config.environment.build(EnvContext(config=config)))


@pytest.mark.parametrize(
    ("env_type", "env_id"),
    [
        ("game", "sparring.testing:Sticks"),
        ("openspiel", "mancala"),
        ("openspiel", "connect_four"),
        ("openspiel", "python_tic_tac_toe"),
    ],
)
def test_a_simulator_follows_the_env_through_a_game(env_type, env_id):
    rng = np.random.default_rng(0)
    with open_game(env_type, env_id) as env:
        simulator = pickle.loads(pickle.dumps(env.simulator()))
        actor = RandomActor(env.specs["player"])
        step = env.reset(0)
        positions = simulator.describe([env.native_view(step.deciding["player"].slot[0])])
        while not step.results:
            agents = step.deciding["player"]
            assert positions.player.tolist() == agents.slot.tolist()
            assert np.array_equal(positions.mask, agents.mask)
            assert all(map(np.array_equal, positions.obs, agents.obs))
            actions, _, _ = actor.act(agents.obs, agents.mask, np.zeros((1, 0)), rng)
            positions = simulator.expand(positions.states, actions.discrete[:, 0], rng)
            assert not positions.by_chance.any()
            step = env.step({"player": actions})
    assert positions.player.tolist() == [OVER]
    assert positions.returns[0].tolist() == list(step.results[0].scores.values())


def test_openspiels_chance_is_drawn_by_its_probabilities():
    with open_game("openspiel", "pig") as env:
        env.reset(0)
        simulator = env.simulator()
        states = simulator.describe([env.native_view(0)]).states * 3000
    rolled = simulator.expand(states, np.zeros(3000, int), np.random.default_rng(0))
    assert rolled.by_chance.all()
    assert rolled.player.mean() == pytest.approx(1 / 6, abs=0.02)  # A one passes the turn.


@pytest.mark.parametrize(
    ("game", "count", "provable"),
    [("connect_four", 1, 1), ("tic_tac_toe", 7, 7), ("othello", 7, 3)],
)
def test_the_image_of_a_game_is_a_game(game, count, provable):
    rng = np.random.default_rng(0)
    with open_game("openspiel", game) as env:
        env.reset(0)
        simulator = env.simulator()
        start = env.native_view(0)
    assert len({each.observation.tobytes() for each in simulator.symmetries}) == count

    proved = 0
    for symmetry in simulator.symmetries:
        pair = simulator.describe([start, start])
        views = pair.obs[0].reshape(2, -1)
        if not np.array_equal(views[0, symmetry.observation], views[1]):
            continue  # A quarter turn changes Othello's start.
        while pair.player[0] != OVER:
            views = pair.obs[0].reshape(2, -1)
            assert np.array_equal(views[0, symmetry.observation], views[1])
            assert np.array_equal(pair.mask[0, symmetry.actions], pair.mask[1])
            image = rng.choice(np.flatnonzero(pair.mask[1]))
            pair = simulator.expand(pair.states, np.array([symmetry.actions[image], image]), rng)
        assert np.array_equal(*pair.returns)
        proved += 1
    assert proved == provable


@pytest.mark.parametrize(
    ("game", "keys", "reason"),
    [
        ("kuhn_poker", {}, "a search would see the cards"),
        ("matrix_rps", {}, "move at the same time"),
        ("2048", {}, "pays rewards before its end"),
        ("nim", {"agents": {"player_1": {"behavior": "other"}}}, "several behaviors"),
    ],
)
def test_a_game_without_a_simulator_says_why(game, keys, reason):
    with open_game("openspiel", game, **keys) as env:
        assert env.specs["player"].players is None
        with pytest.raises(TrainerConfigError, match=reason):
            env.simulator()


def test_mcts_plays_an_openspiel_game_that_is_written_in_python(registry):
    with open_game("openspiel", "python_tic_tac_toe") as env:
        bot = build_opponent("mcts:200", "player", env.specs["player"], registry)
        env.reset(0)
        for move in (0, 3, 1, 4):
            env.step({"player": Actions(np.zeros((1, 0)), np.array([[move]]))})
        chosen = bot.choose([env.native_view(0)], None, np.random.default_rng(0))
    assert chosen.discrete.tolist() == [[2]]


class BatchedSticks:
    """The rules of `Sticks` for two, on whole arrays. A state is the sticks and the mover."""

    symmetries = ()

    def describe(self, states):
        sticks, mover = np.array(states).T
        is_over = sticks == 0
        seats = np.eye(2, dtype=np.float32)[mover]
        return Positions(
            states=states,
            obs=(np.eye(11, dtype=np.float32)[sticks], seats),
            mask=sticks[:, None] > np.arange(2),
            player=np.where(is_over, OVER, mover),
            returns=is_over[:, None] * (1 - 2 * seats),  # The other has taken the last one.
            by_chance=np.zeros(len(states), bool),
        )

    def expand(self, states, actions, rng):
        sticks, mover = np.array(states).T
        return self.describe(list(zip(sticks - actions - 1, 1 - mover, strict=True)))


class PluginEnv:
    """Has only what the reference asks of a plugin's env, and no `native` description."""

    def __init__(self, settings, context):
        config = load_config({"environment": {"type": "game", "id": "sparring.testing:Sticks"}})
        self._env = config.environment.build(attrs.evolve(context, config=config))
        self.specs = {"player": attrs.evolve(self._env.specs["player"], native=None)}
        self.sides = self._env.sides
        self.reports_results = True
        for method in ("reset", "step", "close", "set_parameters", "request_info"):
            setattr(self, method, getattr(self._env, method))

    def simulator(self):
        return BatchedSticks()

    def native_view(self, slot):
        game = self._env.native_view(slot)
        return game.sticks, game.player


def test_a_plugins_simulator_is_trained_with_and_searched(monkeypatch):
    monkeypatch.setitem(sys.modules, "batched", SimpleNamespace(Env=PluginEnv))
    registry = discover()
    registry.environment("batched", None, "batched:Env")
    search = {"batch_size": 16, "simulations": 4, "workers": 1}
    player = {"trainer_type": "alphazero", "hyperparameters": search, "max_steps": 200}
    source = {"environment": "batched", "behaviors": {"player": player}, "stats_writers": []}
    source["env_settings"] = {"seed": 1}
    config = load_config(source, registry)
    run = run_training(config, registry)

    options = {"name": None, "episodes": 20, "seed": 0, "deterministic": True}
    scores = evaluate_run(run.path, registry, simulations=200, **options)
    assert scores["player"]["wins"] >= 17  # Only a lost start against lucky moves is lost.

    # The only winning move leaves a multiple of three.
    with contextlib.closing(PluginEnv(None, EnvContext(config=config))) as env:
        budget = Budget(simulations=200)
        players = build_player(str(run.path), env, registry, deterministic=True, budget=budget)
        winnable = [(sticks, mover) for sticks in (4, 5, 7, 8, 10) for mover in (0, 1)]
        chosen = players["player"].choose(winnable, None, np.random.default_rng(0))
    assert (chosen.discrete[:, 0] + 1).tolist() == [sticks % 3 for sticks, _ in winnable]
