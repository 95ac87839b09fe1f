import numpy as np
import pytest

import sparring
from sparring.config import load_config
from sparring.discovery import discover
from sparring.envs import DECIDING, TERMINATED
from sparring.experience import Rollout
from sparring.specs import ActionSpec, BehaviorSpec, ObservationSpec


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def registry():
    return discover()


@pytest.fixture
def build(registry):
    """A PPO trainer without an env. Unless told otherwise, it sees two numbers and picks one of two choices."""

    def build(observations=None, actions=None, **behavior):
        spec = BehaviorSpec(observations or [ObservationSpec("place", (2,))], actions or ActionSpec(branches=[2]))
        config = load_config({"behaviors": {"a": {"network_settings": {"hidden_units": 16}, **behavior}}}, registry)
        return sparring.TrainerFactory(config, "run", registry=registry).generate("a", spec)

    return build


@pytest.fixture
def rollout():
    """One agent's rows, of which the last is no transition."""

    def rollout(*obs, discrete=0, reward=0, tick=0, status=TERMINATED):
        count = len(obs[0])
        rows, zeros = np.arange(count), np.zeros(count, np.float32)
        return Rollout(
            obs=tuple(np.asarray(part, np.float32) for part in obs),
            mask=None,
            memory=np.zeros((count, 0), np.float32),
            continuous=np.zeros((count, 0), np.float32),
            discrete=(zeros + discrete).astype(np.int64)[:, None],
            log_prob=zeros,
            reward=(zeros + reward).astype(np.float32),
            group_reward=zeros,
            terminated=(rows == count - 2) & (status == TERMINATED),
            next=np.append(rows[1:], -1),
            status=np.where(rows == count - 1, status, DECIDING),
            slot=0 * rows,
            group=0 * rows,
            tick=tick + rows,
        )

    return rollout


@pytest.fixture
def train():
    """Train on one of sparring.testing's toys, with the keys of one behavior."""

    def train(toy, run_id="run", resume=False, environment=None, hyperparameters=None, **behavior):
        kind = "pettingzoo" if toy in ("Duel", "Teams") else "gymnasium"
        hyper = {"batch_size": 32, "buffer_size": 64, "learning_rate": 0.01, "learning_rate_schedule": "constant"}
        defaults = {"network_settings": {"hidden_units": 16}, "max_steps": 64}
        config = {
            "environment": {"type": kind, "id": f"sparring.testing:{toy}", "copies": 4, **(environment or {})},
            "behaviors": {"a": {**defaults, "hyperparameters": {**hyper, **(hyperparameters or {})}, **behavior}},
            "stats_writers": ["jsonl"],
        }
        return sparring.train(config, run_id=run_id, seed=1, resume=resume)

    return train


@pytest.fixture
def hybrid_demo():
    """Perfect play of the Hybrid toy, which shows a number and then a choice, one-hot."""
    rng = np.random.default_rng(0)
    numbers, choices = rng.choice([-0.5, 0.5], (32, 4)), rng.integers(3, size=(32, 4))
    episodes = [
        sparring.DemoEpisode(np.column_stack([number, np.eye(3)[choice]]), continuous=number, discrete=choice)
        for number, choice in zip(numbers, choices, strict=True)
    ]
    sparring.save_demonstration("hybrid.safetensors", episodes)
    return "hybrid.safetensors"


@pytest.fixture
def score(registry):
    def score(run):
        from sparring.running import evaluate_run

        return evaluate_run(run.path, registry, name="a", episodes=32, seed=0, deterministic=True)["a"]["mean_reward"]

    return score
