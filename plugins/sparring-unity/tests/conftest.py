import contextlib
import json
import runpy
import shlex
import socket
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from sparring.cli import main
from sparring.config import load_config
from sparring.discovery import discover
from sparring.envs import EnvContext
from sparring_unity.env import UnityEnv
from sparring_unity.settings import UnitySettings

FAKE = Path(__file__).with_name("fake_player.py")


class Build:
    """The fake player as a Unity build in `folder`, with runs in `folder/results`.

    `plan` tells the player what to do, as `fake_player.py` describes. Each further keyword argument
    is a section of the config.
    """

    def __init__(self, folder, stack):
        self.folder = folder
        self.run = folder / "results" / "run"
        self._stack = stack
        self.path = folder / "My Game.x86_64"
        self.path.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, str(FAKE)])} "$@"\n')
        self.path.chmod(0o755)

    def config(self, plan, env_settings=(), **sections):
        plan_file = self.folder / "plan.json"
        plan_file.write_text(json.dumps(plan))
        defaults = {
            "env_path": str(self.path),
            "env_args": ["--plan", str(plan_file)],
            "base_port": 0,
            "seed": 1,
        }
        return {
            "env_settings": defaults | dict(env_settings),
            "checkpoint_settings": {"results_dir": str(self.run.parent), "run_id": "run"},
            **sections,
        }

    def env(self, plan, copies=None, **sections):
        """An environment, which is closed when the test ends."""
        config = load_config(self.config(plan, **sections), discover())
        env = UnityEnv(UnitySettings(), EnvContext(config=config, copies=copies))
        self._stack.callback(env.close)
        return env

    def file(self, plan, **sections):
        """Write the config to a file, and return its path."""
        path = self.folder / "config.yaml"
        path.write_text(json.dumps(self.config(plan, **sections)))
        return str(path)

    def train(self, plan, *flags, **sections):
        """Run `sparring train`, and return its exit status."""
        return main(["train", self.file(plan, **sections), *flags])

    def heard(self):
        """What each launch of the player was told, in the order of their seeds.

        Each launch has a list, in which the handshake comes first and the commands follow.
        """
        logs = [read_json_lines(path) for path in self.folder.glob("heard-*")]
        return sorted(logs, key=lambda log: log[0]["seed"])

    def metrics(self, tag, trainer=None):
        """Every value of a statistic, from one trainer or from all."""
        rows = read_json_lines(self.run / "metrics.jsonl")
        return [row[tag] for row in rows if tag in row and trainer in (None, row["trainer"])]


def read_json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def build(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Build(tmp_path, stack)


@pytest.fixture(scope="session")
def wire():
    """The fake player's functions."""
    return SimpleNamespace(**runpy.run_path(str(FAKE)))


@pytest.fixture
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def quick():
    """A behavior's entry that learns the fake scenes in a few hundred steps."""

    def entry(max_steps=600, **more):
        return {
            "hyperparameters": {"batch_size": 64, "buffer_size": 128, "learning_rate": 0.02},
            "network_settings": {"hidden_units": 16, "num_layers": 1},
            "reward_signals": {"extrinsic": {"gamma": 0.1}},
            "max_steps": max_steps,
            "summary_freq": 200,
            **more,
        }

    return entry
