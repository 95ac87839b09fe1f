"""Exploration bonuses, imitation and curricula, each beside plain PPO at the same budget."""

import json
import tempfile
from collections.abc import Mapping
from functools import partial
from typing import Any

import yaml
from harness import EXAMPLES, evaluate, main, train_example

import sparring
from sparring.running import Run


def scores(run: Run) -> dict[str, Any]:
    (found,) = evaluate(run, episodes=32).values()
    figures = {name: round(found[name], 1) for name in ("mean_reward", "mean_length")}
    rows = [json.loads(line) for line in (run.path / "metrics.jsonl").read_text().splitlines()]
    lessons = {row.get("Environment/Lesson Number/gravity"): row["step"] for row in reversed(rows)}
    return (
        figures
        if None in lessons
        else {**figures, "lessons_first_logged_at": dict(sorted(lessons.items()))}
    )


def example(name: str, overrides: Mapping[str, Any], seed: int) -> dict[str, Any]:
    trial = train_example(name, seed, overrides)
    return {**trial.cost, **scores(trial.run)}


def no_bonus(seed: int) -> dict[str, Any]:
    """Both mountain car examples come to this without their bonus, which no override can remove."""
    config = yaml.safe_load((EXAMPLES / "mountain_car_rnd.yaml").read_text()) | {
        "stats_writers": ["jsonl"]
    }
    del config["behaviors"]["car"]["reward_signals"]["rnd"]
    return scores(sparring.train(config, results_dir=tempfile.mkdtemp(), seed=seed))


if __name__ == "__main__":
    main(
        {
            "curiosity": partial(example, "mountain_car_curiosity", {}),
            "rnd": partial(example, "mountain_car_rnd", {}),
            "no_bonus": no_bonus,
            "gail": partial(example, "cartpole_gail", {}),
            "vail": partial(
                example, "cartpole_gail", {"behaviors.cartpole.reward_signals.gail.use_vail": True}
            ),
            "cloning": partial(example, "cartpole_cloning", {}),
            "no_cloning": partial(
                example, "cartpole_cloning", {"behaviors.cartpole.behavioral_cloning": None}
            ),
            "curriculum": partial(example, "cartpole_curriculum", {}),
            "no_curriculum": partial(
                example, "cartpole_curriculum", {"environment_parameters": None}
            ),
        }
    )
