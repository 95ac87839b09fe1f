"""A fixture that trains the plugin's algorithms for a few steps."""

import pytest

import sparring

HYPERPARAMETERS = {
    "a2c": {
        "batch_size": 16,
        "buffer_size": 32,
        "learning_rate_schedule": "constant",
        "beta_schedule": "constant",
    },
    "dqn": {
        "batch_size": 16,
        "buffer_size": 100,
        "steps_per_update": 8,
        "save_replay_buffer": True,
    },
}


@pytest.fixture
def train(tmp_path):
    """Train briefly on a toy and give the trainer. `keys` are laid over the behavior's entry."""

    def train(trainer_type, toy="Discrete", run_id="run", resume=False, **keys):
        behavior = {
            "trainer_type": trainer_type,
            "hyperparameters": HYPERPARAMETERS[trainer_type],
            "network_settings": {"hidden_units": 16},
            "time_horizon": 16,
            "max_steps": 64,
        }
        environment = {
            "type": "gymnasium",
            "id": f"sparring.testing:{toy}",
            "copies": 16,
            "args": {"length": 3},
        }
        config = {"environment": environment, "behaviors": {"toy": behavior}, "stats_writers": []}
        run = sparring.train(
            config,
            overrides={"behaviors.toy": keys},
            results_dir=tmp_path,
            run_id=run_id,
            seed=1,
            resume=resume,
        )
        return run.trainers["toy"]

    return train
