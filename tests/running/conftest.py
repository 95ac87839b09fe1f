import json
from pathlib import Path

import pytest

import sparring


@pytest.fixture
def config():
    """A run of five updates that takes a fraction of a second."""
    return {
        "environment": {"type": "gymnasium", "id": "CartPole-v1", "copies": 4},
        "behaviors": {
            "pole": {
                "hyperparameters": {
                    "batch_size": 32,
                    "buffer_size": 64,
                    "learning_rate_schedule": "constant",
                },
                "network_settings": {"hidden_units": 8, "normalize": True},
                "max_steps": 320,
                "summary_freq": 100,
                "checkpoint_interval": 100,
            }
        },
        "stats_writers": ["jsonl"],
    }


@pytest.fixture
def train(config):
    """Train `config`. `changes` are dotted keys inside its behavior."""

    def train(run_id="run", changes=None, seed=1, overrides=None, **options):
        own = {f"behaviors.pole.{key}": value for key, value in (changes or {}).items()}
        return sparring.train(
            config, run_id=run_id, seed=seed, overrides={**own, **(overrides or {})}, **options
        )

    return train


@pytest.fixture
def weights():
    def weights(run, name="pole"):
        return {
            key: tensor.tolist() for key, tensor in run.trainers[name].network.state_dict().items()
        }

    return weights


@pytest.fixture
def logged():
    def logged(run):
        rows = map(json.loads, Path(run, "metrics.jsonl").read_text().splitlines())
        return [
            {tag: value for tag, value in row.items() if not tag.startswith("Time/")}
            for row in rows
        ]

    return logged


@pytest.fixture
def files():
    return lambda folder: {
        path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }
