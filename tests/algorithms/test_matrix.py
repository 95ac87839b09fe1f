"""Every cell of the table in docs/reference/algorithms.md: "yes" learns, and "refused" says why."""

import re
from pathlib import Path

import pytest

import sparring
from sparring.running import evaluate_run

PAGE = Path(__file__).parents[2] / "docs/reference/algorithms.md"
TOYS = {
    "Discrete, with masks": "Discrete",
    "Several branches": "Branches",
    "Continuous": "Continuous",
    "Hybrid": "Hybrid",
    "Memory": "Memory",
    "Self-play": "Duel",
}
ON_POLICY = {
    "batch_size": 128,
    "buffer_size": 256,
    "learning_rate": 1e-2,
    "learning_rate_schedule": "constant",
}
OFF_POLICY = {"batch_size": 64, "steps_per_update": 8, "learning_rate": 1e-2, "tau": 0.2}
AVERAGED = {"buffer_size": 128, "reservoir_size": 1024, "average_batch_size": 256}
# Hyperparameters and steps. An algorithm that is not listed takes PPO's.
RECIPES = {
    "ppo": (ON_POLICY, 2048),
    "mmd": ({**ON_POLICY, "normalize_advantages": True, "kl_weight": 0.05}, 2048),
    "averaged_mmd": (AVERAGED, 10240),
    "a2c": ({**ON_POLICY, "buffer_size": 128}, 3072),
    "sac": ({**OFF_POLICY, "init_entcoef": 0.02}, 1024),
    "dqn": ({**OFF_POLICY, "exploration_initial_eps": 1}, 1024),
}


def split_row(line):
    return [cell.strip() for cell in line.strip("|").split("|")]


def cells(answer):
    """List the trainer type and the toy of each cell in the page's first table that says this."""
    page = PAGE.read_text(encoding="utf-8")
    table = re.search(r"(^\|.*\n)+", page, re.MULTILINE)[0]
    header, _, *rows = map(split_row, table.splitlines())
    assert {cell for row in rows for cell in row[1:]} <= {"yes", "refused"}
    return [
        (row[0].split("`")[1], TOYS[column])
        for row in rows
        for column, cell in zip(header[1:], row[1:], strict=True)
        if cell == answer
    ]


@pytest.fixture
def train(registry, tmp_path):
    def train(trainer_type, toy):
        if trainer_type not in registry.names("trainer"):
            pytest.skip(f"{trainer_type} is not installed")
        hyperparameters, steps = RECIPES.get(trainer_type, RECIPES["ppo"])
        behavior = {
            "trainer_type": trainer_type,
            "hyperparameters": hyperparameters,
            "network_settings": {"hidden_units": 32, "num_layers": 1},
            "reward_signals": {"extrinsic": {"gamma": 0.5}},
            "max_steps": steps,
        }
        environment = {
            "type": "gymnasium",
            "id": f"sparring.testing:{toy}",
            "copies": 32,
            "args": {"length": 2},
        }
        if toy == "Memory":
            behavior["network_settings"]["memory"] = {"memory_size": 16, "sequence_length": 4}
        if toy == "Duel":
            environment |= {"type": "pettingzoo", "args": {"length": 1}}
            behavior["self_play"] = {
                "save_steps": 256,
                "swap_steps": 256,
                "measure_games": 0,
                "max_opponents": 2,
            }
        config = {"environment": environment, "behaviors": {"toy": behavior}, "stats_writers": []}
        return sparring.train(config, results_dir=tmp_path, seed=1)

    return train


@pytest.mark.parametrize(("trainer_type", "toy"), cells("yes"))
def test_it_learns(train, registry, trainer_type, toy):
    run = train(trainer_type, toy)
    by_name = evaluate_run(run.path, registry, name=None, episodes=64, seed=0, deterministic=True)
    scores = by_name["toy"]
    if toy == "Duel":
        # A perfect player draws with a random one that guessed right, and never loses.
        assert scores["losses"] == 0 < scores["wins"]
    else:
        # Perfect play scores 1, and play that ignores the observation at most 0.5.
        assert scores["mean_reward"] > 0.8


@pytest.mark.parametrize(("trainer_type", "toy"), cells("refused"))
def test_it_refuses_and_names_another(train, trainer_type, toy):
    with pytest.raises(sparring.TrainerConfigError, match=f"{trainer_type} .*ppo"):
        train(trainer_type, toy)


def test_the_table_lists_every_built_in_algorithm_that_plays_the_toys(registry):
    built_in = {
        each.name for each in registry if each.kind == "trainer" and each.distribution == "sparring"
    }
    # The toys have no rules to search, so test_alphazero.py has games of its own.
    assert built_in - {trainer_type for trainer_type, _ in cells("yes")} == {"alphazero"}
