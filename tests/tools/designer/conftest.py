import contextlib
import json
import random
from pathlib import Path

import pytest

import sparring
from sparring.running.trained.levels.stored_game import StoredGame
from sparring.tools.play.web.app import create_app
from sparring.tools.play.web.lobby import Lobby
from sparring.tools.play.web.venue import Venue

HERE = Path(__file__).parent


@pytest.fixture(autouse=True)
def importable_games(monkeypatch):
    monkeypatch.syspath_prepend(HERE)
    monkeypatch.syspath_prepend(HERE.parents[2] / "examples" / "games")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")


@pytest.fixture(autouse=True)
def short_matches(monkeypatch):
    for name in ("MATCH_GAMES", "SEARCH_MATCH_GAMES"):
        monkeypatch.setattr(f"sparring.running.trained.levels.calibration.{name}", (128, 128))


@pytest.fixture(scope="session")
def run_of(tmp_path_factory):
    """Give a run of `type:id`, which is shared. Unless it is `taught`, it has barely trained."""
    results = tmp_path_factory.mktemp("designer")
    runs = {}

    def run_of(game, taught=False, memory=False, **args):
        key = json.dumps([game, taught, memory, args])
        if key in runs:
            return runs[key]
        kind, _, name = game.partition(":")
        settings = {
            "hyperparameters": {"batch_size": 64, "buffer_size": 64, "num_epoch": 1},
            "network_settings": {"hidden_units": 16, "vis_encode_type": "fully_connected"},
            "max_steps": 64,
            "self_play": {"measure_games": 0, "exploitability": False},
        }
        if memory:
            settings["network_settings"]["memory"] = {"memory_size": 8, "sequence_length": 4}
        if taught:
            hyperparameters = {"simulations": 16, "workers": 1, "batch_size": 32}
            settings |= {"trainer_type": "alphazero", "max_steps": 3000}
            settings["hyperparameters"] = hyperparameters
        environment = {"type": kind, "id": name, "args": args, "copies": 8}
        config = {"environment": environment, "default_settings": settings, "stats_writers": []}
        sparring.train(config, run_id=f"run{len(runs)}", results_dir=results, seed=1)
        runs[key] = results / f"run{len(runs)}"
        return runs[key]

    return run_of


class Visitor:
    """Calls the server as the page does, and keeps every reply."""

    def __init__(self, lobby, seat):
        self.client = create_app(lobby, seat, 5).test_client()
        self.position = self.client.post("/api/games", json={"seat": seat, "level": 5}).json
        self.path = f"/api/games/{self.position['name']}"
        self.table = lobby.find(self.position["name"])
        self.replies = [self.position]

    def post(self, route, **body):
        body = {"version": self.position["version"], **body}
        response = self.client.post(f"{self.path}/{route}", json=body)
        self.replies.append(response.json)
        if response.status_code == 200 and route != "advice":
            self.position = response.json
        return response

    def wait(self):
        while not self.position["moves"] and not self.position["result"]:
            assert self.post("advance").status_code == 200

    def move(self, name):
        self.wait()
        (action,) = [move["action"] for move in self.position["moves"] if move["name"] == name]
        return self.post("move", action=action)

    def finish(self):
        chooser = random.Random(0)
        self.wait()
        while not self.position["result"]:
            self.move(chooser.choice(self.position["moves"])["name"])
            self.wait()


@pytest.fixture
def visit(run_of, registry):
    with contextlib.ExitStack() as lobbies:

        def visit(game, seat=0, seed=0, **args):
            lobby = Lobby(Venue(StoredGame(run_of(game, **args), registry)), seed)
            lobbies.callback(lobby.close)
            return Visitor(lobby, seat)

        yield visit
