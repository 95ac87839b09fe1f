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
from sparring_unity.plugin import UnitySettings

FAKE = Path(__file__).with_name("fake_player.py")


class Build:
    """The fake player as a Unity build in `folder`, with runs in `folder/results`."""

    def __init__(self, folder, stack):
        self.folder = folder
        self.run = folder / "results" / "run"
        self._stack = stack
        self.path = folder / "My Game.x86_64"
        self.path.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, str(FAKE)])} "$@"\n')
        self.path.chmod(0o755)

    def config(self, plan, env_settings=(), **sections):
        (self.folder / "plan.json").write_text(json.dumps(plan))
        own = {
            "env_path": str(self.path),
            "env_args": ["--plan", str(self.folder / "plan.json")],
            "base_port": 0,
        }
        output = {"results_dir": str(self.run.parent), "run_id": "run"}
        return {
            "env_settings": {**own, "seed": 1, **dict(env_settings)},
            "checkpoint_settings": output,
            **sections,
        }

    def env(self, plan, copies=None, **sections):
        context = EnvContext(
            config=load_config(self.config(plan, **sections), discover()), copies=copies
        )
        return self._stack.enter_context(contextlib.closing(UnityEnv(UnitySettings(), context)))

    def file(self, plan, **sections):
        (self.folder / "config.yaml").write_text(json.dumps(self.config(plan, **sections)))
        return str(self.folder / "config.yaml")

    def train(self, plan, *flags, **sections):
        return main(["train", self.file(plan, **sections), *flags])

    def heard(self):
        """What each launch of the player was told, in the order of their seeds."""
        logs = [
            list(map(json.loads, path.read_text().splitlines()))
            for path in self.folder.glob("heard-*")
        ]
        return sorted(logs, key=lambda log: log[0]["seed"])

    def metrics(self, tag, trainer=None):
        rows = map(json.loads, (self.run / "metrics.jsonl").read_text().splitlines())
        return [row[tag] for row in rows if tag in row and trainer in (None, row["trainer"])]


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
