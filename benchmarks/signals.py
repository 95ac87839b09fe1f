"""Exploration bonuses, imitation and curricula, each beside plain PPO at the same budget."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from command_line import EXAMPLES, train
from harness import QUIET, Figures, evaluate, logged_rows, main, new_run_path, train_example

LESSON_TAG = "Environment/Lesson Number/gravity"

WITH_VAIL = {"behaviors.cartpole.reward_signals.gail.use_vail": True}
WITHOUT_CLONING = {"behaviors.cartpole.behavioral_cloning": None}
WITHOUT_CURRICULUM = {"environment_parameters": None}


def first_step_of_lessons(run: Path) -> dict[float, int]:
    """The step at which each lesson was first logged. It is empty without a curriculum."""
    first_steps = {}
    for row in logged_rows(run):
        if LESSON_TAG in row:
            first_steps.setdefault(row[LESSON_TAG], row["step"])
    return first_steps


def score(run: Path) -> Figures:
    (scores,) = evaluate(run, episodes=32).values()
    figures = {name: round(scores[name], 1) for name in ("mean_reward", "mean_length")}
    if lessons := first_step_of_lessons(run):
        figures["lessons_first_logged_at"] = lessons
    return figures


def measure(example: str, overrides: Mapping[str, Any], seed: int) -> Figures:
    run = train_example(example, seed, overrides)
    return {**run.cost, **score(run.path)}


def no_bonus(seed: int) -> Figures:
    """Both mountain car examples come to this without their bonus, which no override can remove."""
    config = yaml.safe_load((EXAMPLES / "mountain_car_rnd.yaml").read_text())
    del config["behaviors"]["car"]["reward_signals"]["rnd"]
    run = new_run_path("no_bonus")
    train(config, run, seed, QUIET)
    return score(run)


CASES = {
    "curiosity": partial(measure, "mountain_car_curiosity", {}),
    "rnd": partial(measure, "mountain_car_rnd", {}),
    "no_bonus": no_bonus,
    "gail": partial(measure, "cartpole_gail", {}),
    "vail": partial(measure, "cartpole_gail", WITH_VAIL),
    "cloning": partial(measure, "cartpole_cloning", {}),
    "no_cloning": partial(measure, "cartpole_cloning", WITHOUT_CLONING),
    "curriculum": partial(measure, "cartpole_curriculum", {}),
    "no_curriculum": partial(measure, "cartpole_curriculum", WITHOUT_CURRICULUM),
}

if __name__ == "__main__":
    main(CASES, __doc__)
