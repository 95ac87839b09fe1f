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
        overrides = own | (overrides or {})
        return sparring.train(config, run_id=run_id, seed=seed, overrides=overrides, **options)

    return train


@pytest.fixture
def weights():
    """Give a behavior's weights as lists, so that `==` compares them."""

    def weights(run, name="pole"):
        state = run.trainers[name].network.state_dict()
        return {key: tensor.tolist() for key, tensor in state.items()}

    return weights


@pytest.fixture
def logged():
    """Give the rows of a run's metrics.jsonl, less the timings, which differ from run to run."""

    def without_timings(row):
        return {tag: value for tag, value in row.items() if not tag.startswith("Time/")}

    def logged(run):
        lines = Path(run, "metrics.jsonl").read_text().splitlines()
        return [without_timings(json.loads(line)) for line in lines]

    return logged


@pytest.fixture
def files():
    """Give the contents of every file under a folder, by path."""

    def files(folder):
        return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}

    return files
