import io

import pytest

import sparring
from sparring.cli import main

TWO_SIDES = {"player_0": {"behavior": "first"}, "player_1": {"behavior": "second"}}
UNMEASURED = {"measure_games": 0, "exploitability": False}
# The environment and the `self_play` section of each run.
GAMES = {
    "noughts": ({"type": "openspiel", "id": "tic_tac_toe"}, {"measure_steps": 64, "measure_games": 8}),
    "kuhn": (
        {"type": "openspiel", "id": "kuhn_poker", "agents": TWO_SIDES},
        {"measure_games": 8, "measure_steps": 200},
    ),
    "phantom": ({"type": "openspiel", "id": "phantom_ttt"}, UNMEASURED),
    "rps": ({"type": "openspiel", "id": "matrix_rps"}, UNMEASURED),
    "four": ({"type": "openspiel", "id": "connect_four"}, UNMEASURED),
    "mover": ({"type": "openspiel", "id": "connect_four", "args": {"egocentric_obs_tensor": True}}, UNMEASURED),
    "zoo": ({"type": "pettingzoo", "id": "classic/tictactoe-v3"}, UNMEASURED),
    "duel": ({"type": "pettingzoo", "id": "sparring.testing:Duel", "args": {"actions": "hybrid"}}, UNMEASURED),
    "pole": ({"type": "gymnasium", "id": "CartPole-v1"}, None),
    "lake": ({"type": "gymnasium", "id": "FrozenLake-v1"}, None),
}


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The folder of a barely trained run of one of GAMES. Each is trained once; copy it to change it."""
    results = tmp_path_factory.mktemp("results")

    def trained(name):
        if not (results / name).exists():
            environment, self_play = GAMES[name]
            settings = {
                "hyperparameters": {"batch_size": 64, "buffer_size": 64, "num_epoch": 1},
                "network_settings": {"hidden_units": 8, "num_layers": 1, "vis_encode_type": "fully_connected"},
                "max_steps": 190,
                "summary_freq": 60,
                "self_play": self_play,
            }
            # Kuhn's behaviors keep their own names. In the other games, the config renames the only one.
            section = {"default_settings": settings} if name == "kuhn" else {"behaviors": {"learner": settings}}
            config = {"environment": {**environment, "copies": 4}, "stats_writers": ["jsonl"], **section}
            sparring.train(config, run_id=name, results_dir=results, seed=1)
        return results / name

    return trained


@pytest.fixture
def command(capsys, monkeypatch):
    """Run a command that must end with `status`. Gives what it printed, or after a failure its message."""

    def command(*words, status=0, typed=""):
        capsys.readouterr()
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        found = main([str(word) for word in words])
        printed = capsys.readouterr()
        assert found == status, printed.err
        assert "Traceback" not in printed.err
        return printed.err if status else printed.out

    return command
