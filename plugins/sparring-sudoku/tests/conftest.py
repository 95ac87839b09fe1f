import numpy as np
import pytest

import sparring
from sparring_sudoku import generate


@pytest.fixture(scope="session")
def pairs():
    """Twelve puzzles and their solutions, each [12, 81]."""
    rng = np.random.default_rng(0)
    return tuple(np.array(part) for part in zip(*(generate(rng) for _ in range(12)), strict=True))


@pytest.fixture(scope="session")
def lines(pairs):
    """The same as text, with 0 for a hole."""
    return tuple(["".join(map(str, grid)) for grid in part] for part in pairs)


@pytest.fixture(scope="session")
def behavior():
    return {
        "trainer_type": "sudoku",
        "hyperparameters": {
            "batch_size": 4,
            "train_size": 6,
            "test_size": 2,
            "max_holes": 30,
            "warmup_steps": 4,
        },
        "network_settings": {"hidden_units": 8, "num_layers": 1},
        "max_steps": 24,
    }


@pytest.fixture
def train(tmp_path, behavior):
    """Train briefly. `keys` are laid over the behavior's entry."""

    def train(run_id="run", resume=False, force=False, **keys):
        options = {
            "results_dir": tmp_path,
            "run_id": run_id,
            "seed": 1,
            "resume": resume,
            "force": force,
        }
        return sparring.train(
            {"behaviors": {"sudoku": behavior}}, overrides={"behaviors.sudoku": keys}, **options
        )

    return train
