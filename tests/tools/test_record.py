from pathlib import Path

import numpy as np
import pytest
from gymnasium import Env, spaces

import sparring
from sparring.cli import main
from sparring.config import load_config
from sparring.envs import EnvContext
from sparring.running.environment import open_env
from sparring.tools.record import record
from sparring.training import RandomActor


def test_each_action_is_stored_with_the_observation_that_it_answered(train_toy, capsys):
    train_toy("Discrete")
    assert main(["record", "results/run", "--output", "play", "--episodes", "3"]) == 0
    assert "Recorded play: 3 episodes, 12 steps, mean reward" in capsys.readouterr().out
    agent = sparring.load_agent("results/run")
    for episode in sparring.load_demonstration("play"):
        seen = episode.observations[0][:-1]
        actions = episode.discrete[:, 0]
        for observation, mask, action in zip(seen, episode.masks, actions, strict=True):
            assert agent.predict(observation, mask=mask) == action
        assert episode.rewards.tolist() == list((seen.argmax(1) == actions) / 4)
        assert episode.terminated


def test_recording_replaces_a_file_only_when_forced(train_toy, capsys):
    train_toy("Continuous")
    Path("play").write_text("mine")
    command = ["record", "results/run", "--output", "play", "--stochastic"]
    assert main(command) == 2
    assert Path("play").read_text() == "mine"
    assert "--force" in capsys.readouterr().err
    assert main([*command, "--force"]) == 0
    assert len(sparring.load_demonstration("play")) == 20


@pytest.mark.parametrize("flags", [["--episodes", "0"], ["--name", "b"], ["--output", "results"]])
def test_a_bad_flag_writes_nothing(train_toy, flags):
    train_toy("Discrete")
    assert main(["record", "results/run", "--output", "play", *flags]) == 2
    assert not Path("play").exists()


class Corridor(Env):
    """Each copy is as long as the next of `lengths`."""

    observation_space = spaces.Box(0, 1, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, lengths):
        self.length = next(lengths)

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        return np.zeros(1, np.float32), 0.0, self.steps == self.length, False, {}


@pytest.fixture
def recorded(registry, monkeypatch):
    def recorded(lengths, episodes, **options):
        queue = iter(lengths)
        monkeypatch.setattr(sparring, "corridor", lambda: Corridor(queue), raising=False)
        environment = {"type": "gymnasium", "id": "sparring:corridor", "copies": 2}
        config = load_config({"environment": environment}, registry)
        env = open_env(EnvContext(config=config), registry)
        env.reset(0)
        actors = {"agent": RandomActor(env.specs["agent"])}
        found = record(env, actors, "agent", episodes, seed=0, **options)
        return [(len(episode), episode.terminated) for episode in found]

    return recorded


def test_short_episodes_are_not_favoured(recorded):
    assert recorded([1, 9], episodes=3) == [(1, True), (9, True), (1, True)]


def test_an_endless_episode_is_cut(recorded, caplog):
    assert recorded([-1, -1], episodes=3, max_steps=5) == [(5, False)] * 3
    assert "had not ended after 5 steps" in caplog.text
