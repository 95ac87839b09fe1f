"""Exploration bonuses, imitation and curricula, each beside plain PPO at the same budget."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

from harness import evaluate, main, train_example

EPISODES = 32


def scored(example: str, overrides: Mapping[str, Any], seed: int) -> dict[str, Any]:
    trial = train_example(example, seed, overrides)
    (scores,) = evaluate(trial.run, EPISODES).values()
    figures = {**trial.cost, **{name: round(scores[name], 1) for name in ("mean_reward", "mean_length")}}
    rows = [json.loads(line) for line in (trial.run.path / "metrics.jsonl").read_text().splitlines()]
    lessons = {row.get("Environment/Lesson Number/length"): row["step"] for row in reversed(rows)}
    return figures if None in lessons else {**figures, "lessons_first_logged_at": dict(sorted(lessons.items()))}


CASES = {
    "curiosity": ("mountain_car_curiosity", {}),
    "rnd": ("mountain_car_rnd", {}),
    "no_bonus": ("mountain_car_rnd", {"behaviors.car.reward_signals.rnd": None}),
    "gail": ("cartpole_gail", {}),
    "vail": ("cartpole_gail", {"behaviors.cartpole.reward_signals.gail.use_vail": True}),
    "cloning": ("cartpole_cloning", {}),
    "no_cloning": ("cartpole_cloning", {"behaviors.cartpole.behavioral_cloning": None}),
    "curriculum": ("cartpole_curriculum", {}),
    "no_curriculum": ("cartpole_curriculum", {"environment_parameters": None}),
}

if __name__ == "__main__":
    main({name: partial(scored, *case) for name, case in CASES.items()})
