import numpy as np
import pytest

import sparring
from sparring.envs import DECIDING, TERMINATED
from sparring.experience import Rollout
from sparring.running import evaluate_run


@pytest.fixture
def rollout():
    """One agent's rows, of which the last is no transition."""

    def rollout(*obs, discrete=0, reward=0, tick=0, status=TERMINATED):
        count = len(obs[0])
        rows = np.arange(count)
        zeros = np.zeros(count, np.float32)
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
def hybrid_demo():
    """Perfect play of the Hybrid toy, which shows a number and then a choice, one-hot."""
    rng = np.random.default_rng(0)
    numbers = rng.choice([-0.5, 0.5], (32, 4))
    choices = rng.integers(3, size=(32, 4))
    episodes = [
        sparring.DemoEpisode(
            np.column_stack([number, np.eye(3)[choice]]), continuous=number, discrete=choice
        )
        for number, choice in zip(numbers, choices, strict=True)
    ]
    sparring.save_demonstration("hybrid.safetensors", episodes)
    return "hybrid.safetensors"


@pytest.fixture
def score(registry):
    """Give the mean reward of a run's behavior `a`, when it plays greedily."""

    def score(run):
        scores = evaluate_run(run.path, registry, name="a", episodes=32, seed=0, deterministic=True)
        return scores["a"]["mean_reward"]

    return score
