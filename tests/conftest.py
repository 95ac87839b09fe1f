"""Fixtures that the tests of several packages share."""

import io
import sys
import types

import numpy as np
import pytest

import sparring
from sparring.cli import main
from sparring.config import load_config
from sparring.discovery import discover
from sparring.envs import Actions, EnvContext
from sparring.specs import ActionSpec, BehaviorSpec, ObservationSpec
from sparring.testing.env_check import random_actions

TWO_SIDES = {"player_0": {"behavior": "first"}, "player_1": {"behavior": "second"}}
UNMEASURED = {"measure_games": 0, "exploitability": False}
# The environment and the `self_play` section of each run.
GAMES = {
    "noughts": (
        {"type": "openspiel", "id": "tic_tac_toe"},
        {"measure_steps": 64, "measure_games": 8},
    ),
    "kuhn": (
        {"type": "openspiel", "id": "kuhn_poker", "agents": TWO_SIDES},
        {"measure_games": 8, "measure_steps": 200},
    ),
    "phantom": ({"type": "openspiel", "id": "phantom_ttt"}, UNMEASURED),
    "rps": ({"type": "openspiel", "id": "matrix_rps"}, UNMEASURED),
    "four": ({"type": "openspiel", "id": "connect_four"}, UNMEASURED),
    "mover": (
        {"type": "openspiel", "id": "connect_four", "args": {"egocentric_obs_tensor": True}},
        UNMEASURED,
    ),
    "zoo": ({"type": "pettingzoo", "id": "classic/tictactoe-v3"}, UNMEASURED),
    "duel": (
        {"type": "pettingzoo", "id": "sparring.testing:Duel", "args": {"actions": "hybrid"}},
        UNMEASURED,
    ),
    "pole": ({"type": "gymnasium", "id": "CartPole-v1"}, None),
    "lake": ({"type": "gymnasium", "id": "FrozenLake-v1"}, None),
}


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def registry():
    return discover()


@pytest.fixture
def build(registry):
    """Build a PPO trainer without an env. By default it sees two numbers and has two choices."""

    def build(observations=None, actions=None, **behavior):
        observations = observations or [ObservationSpec("place", (2,))]
        actions = actions or ActionSpec(branches=[2])
        behavior = {"network_settings": {"hidden_units": 16}, **behavior}
        config = load_config({"behaviors": {"a": behavior}}, registry)
        factory = sparring.TrainerFactory(config, "run", registry=registry)
        return factory.generate("a", BehaviorSpec(observations, actions))

    return build


@pytest.fixture
def train_toy():
    """Train on one of sparring.testing's toys, with the keys of one behavior."""

    def train_toy(
        toy, run_id="run", resume=False, environment=None, hyperparameters=None, **behavior
    ):
        kind = "pettingzoo" if toy in ("Duel", "Teams") else "gymnasium"
        hyper = {
            "batch_size": 32,
            "buffer_size": 64,
            "learning_rate": 0.01,
            "learning_rate_schedule": "constant",
            **(hyperparameters or {}),
        }
        settings = {
            "network_settings": {"hidden_units": 16},
            "max_steps": 64,
            "hyperparameters": hyper,
            **behavior,
        }
        config = {
            "environment": {
                "type": kind,
                "id": f"sparring.testing:{toy}",
                "copies": 4,
                **(environment or {}),
            },
            "behaviors": {"a": settings},
            "stats_writers": ["jsonl"],
        }
        return sparring.train(config, run_id=run_id, seed=1, resume=resume)

    return train_toy


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Give the folder of a barely trained run of one of GAMES.

    Each is trained once and shared by all tests, so copy it before you change it.
    """
    results = tmp_path_factory.mktemp("results")

    def trained(name):
        folder = results / name
        if folder.exists():
            return folder

        environment, self_play = GAMES[name]
        settings = {
            "hyperparameters": {"batch_size": 64, "buffer_size": 64, "num_epoch": 1},
            "network_settings": {
                "hidden_units": 8,
                "num_layers": 1,
                "vis_encode_type": "fully_connected",
            },
            "max_steps": 190,
            "summary_freq": 60,
            "self_play": self_play,
        }
        config = {"environment": {**environment, "copies": 4}, "stats_writers": ["jsonl"]}
        if name == "kuhn":  # Its two behaviors keep their own names.
            config["default_settings"] = settings
        else:  # The config renames the only behavior.
            config["behaviors"] = {"learner": settings}
        sparring.train(config, run_id=name, results_dir=results, seed=1)
        return folder

    return trained


@pytest.fixture
def command(capsys, monkeypatch):
    """Run a command that must end with `status`, and give its output or its error message."""

    def command(*words, status=0, typed=""):
        capsys.readouterr()
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        found = main([str(word) for word in words])
        printed = capsys.readouterr()
        assert found == status, printed.err
        assert "Traceback" not in printed.err
        return printed.err if status else printed.out

    return command


@pytest.fixture
def make(registry, monkeypatch):
    """Build an env as a config would. `id` may be a class or a function."""
    module = types.ModuleType("test_factories")
    monkeypatch.setitem(sys.modules, module.__name__, module)

    def make(type, id, copies=1, behaviors=None, **keys):
        if callable(id):
            module.factory = id
            id = "test_factories:factory"
        source = {"environment": {"type": type, "id": id, "copies": copies, **keys}}
        if behaviors:
            source["behaviors"] = behaviors
        config = load_config(source, registry)
        return config.environment.build(EnvContext(config=config))

    return make


@pytest.fixture
def act():
    """Step an env of one behavior, with one choice (or a list of them) for each deciding agent."""

    def act(env, *choices, continuous=None):
        (name,) = env.specs
        count = len(choices or continuous)
        discrete = np.array(choices, np.int64).reshape(count, -1)
        continuous = np.array(continuous or [], np.float32).reshape(count, -1)
        return env.step({name: Actions(continuous, discrete)})

    return act


@pytest.fixture
def play():
    """The Steps of random play, from a reset or from `start`."""

    def play(env, count, seed=0, start=None):
        rng = np.random.default_rng(seed)
        steps = [start or env.reset(seed)]
        for _ in range(count):
            actions = random_actions(env.specs, steps[-1], rng)
            steps.append(env.step(actions))
        return steps

    return play
