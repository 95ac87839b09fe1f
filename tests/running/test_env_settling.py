"""A whole run shows the env's own scores, and stored weights go on as they began."""

import json

import attrs
import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import sparring
from sparring.envs.spaces import action_spaces, observation_spaces
from sparring.errors import CheckpointError
from sparring.running.factory import TrainerFactory


class Depth(gymnasium.Env):
    """Shows a depth image, and pays 1 in its only step."""

    observation_space = spaces.Box(0, 65535, (20, 20, 1), np.uint16)

    def __init__(self, counts=False):
        unbounded = spaces.Box(0, np.iinfo(np.int64).max, (1,), np.int64)
        self.action_space = unbounded if counts else spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return np.full((20, 20, 1), 4000, np.uint16), {}

    def step(self, action):
        return self.reset()[0], 1.0, True, False, {}


class Tenfold(gymnasium.RewardWrapper):
    def reward(self, reward):
        return 10 * reward


def train(steps, environment=None, **arguments):
    behavior = {
        "hyperparameters": {"batch_size": 8, "buffer_size": 8, "num_epoch": 1},
        "network_settings": {"hidden_units": 4, "vis_encode_type": "fully_connected"},
        "evaluation": {"interval": 8, "episodes": 2},
        "max_steps": steps,
        "summary_freq": 8,
    }
    section = {"type": "gymnasium", "id": f"{__name__}:Depth", "copies": 2, **(environment or {})}
    config = {"environment": section, "behaviors": {"agent": behavior}, "stats_writers": ["jsonl"]}
    return sparring.train(config, seed=1, **{"run_id": "run", **arguments})


WRAPPED = {"wrappers": [f"{__name__}:Tenfold"]}


def logged_scores(run):
    metrics = run.metrics["agent"]
    return metrics["Environment/Cumulative Reward"], metrics["Evaluation/Mean Reward"]


def scale_of(run):
    return run.trainers["agent"].spec.observations[0].scale


def test_every_score_of_a_run_is_in_the_envs_own_units(command, caplog):
    run = train(16, WRAPPED)
    assert logged_scores(run) == (1, 1)
    assert len([text for text in caplog.messages if "Tenfold" in text]) == 1
    scores = json.loads(command("evaluate", run.path, "--episodes", 2, "--json"))
    assert scores["agent"]["mean_reward"] == 1
    summary = command("record", run.path, "--episodes", 2, "--output", "demo.npz")
    assert "mean reward 1.000" in summary


def test_a_run_from_before_the_key_keeps_its_wrapped_scores(monkeypatch):
    checkpoint = TrainerFactory.checkpoint

    def without_the_key(factory, trainer):
        saved = checkpoint(factory, trainer)
        environment = {key: value for key, value in saved.environment.items() if key != "scores"}
        return attrs.evolve(saved, environment=environment)

    with monkeypatch.context() as earlier:
        earlier.setattr(TrainerFactory, "checkpoint", without_the_key)
        train(8, WRAPPED | {"scores": "wrapped"})
    assert logged_scores(train(16, WRAPPED, resume=True)) == (10, 10)
    assert logged_scores(train(24, WRAPPED, resume=True)) == (10, 10)
    with pytest.raises(CheckpointError, match="scores was 'wrapped' and is now 'own'"):
        train(32, WRAPPED | {"scores": "own"}, resume=True)


def test_a_run_may_confirm_its_own_scores_when_it_resumes():
    train(8, WRAPPED)
    assert logged_scores(train(16, WRAPPED | {"scores": "own"}, resume=True)) == (1, 1)


def test_weights_that_saw_a_picture_unscaled_go_on_seeing_it_so(monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(observation_spaces, "picture_scale", lambda *_: 1.0)
        train(8)
    assert scale_of(train(16, resume=True)) == 1
    assert scale_of(train(8, run_id="warm", initialize_from="run")) == 1
    assert sparring.load_agent("results/warm").spec.observations[0].scale == 1

    halved = {"observations": {"observation": {"scale": 0.5}}}
    assert scale_of(train(8, halved, run_id="halved", initialize_from="run")) == 0.5
    assert scale_of(train(8, run_id="new")) == 1 / 65535


def test_a_run_that_took_the_largest_integer_for_a_bound_resumes(monkeypatch):
    counts = {"args": {"counts": True}}
    with monkeypatch.context() as earlier, np.errstate(invalid="ignore"):
        earlier.setattr(action_spaces, "UNBOUNDED_INTEGER", np.inf)
        before = train(8, counts)
    after = train(16, counts, resume=True)
    highs = [run.trainers["agent"].spec.native["action"]["high"] for run in (before, after)]
    assert highs == [[2**63], [2]]
