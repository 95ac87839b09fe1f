import numpy as np
import pytest

import sparring
from sparring_sudoku import generate


@pytest.fixture(scope="session")
def pairs():
    """Twelve puzzles and their solutions, each [12, 81]."""
    rng = np.random.default_rng(0)
    quizzes, solutions = zip(*(generate(rng) for _ in range(12)), strict=True)
    return np.array(quizzes), np.array(solutions)


@pytest.fixture(scope="session")
def quizzes(pairs):
    return pairs[0]


@pytest.fixture(scope="session")
def solutions(pairs):
    return pairs[1]


@pytest.fixture(scope="session")
def quiz_lines(quizzes):
    """The puzzles as text, with 0 for a hole."""
    return ["".join(map(str, grid)) for grid in quizzes]


@pytest.fixture(scope="session")
def solution_lines(solutions):
    return ["".join(map(str, grid)) for grid in solutions]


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
        return sparring.train(
            {"behaviors": {"sudoku": behavior}},
            overrides={"behaviors.sudoku": keys},
            results_dir=tmp_path,
            run_id=run_id,
            seed=1,
            resume=resume,
            force=force,
        )

    return train


@pytest.fixture
def file(tmp_path, quiz_lines):
    """A file of the twelve puzzles, without their solutions."""
    path = tmp_path / "puzzles.txt"
    path.write_text("\n".join(quiz_lines))
    return path
