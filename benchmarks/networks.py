"""The examples of memory, goals, entities and vision, each beside the control in its header."""

import shlex
from functools import partial
from typing import Any

import yaml
from command_line import EXAMPLES
from harness import Figures, evaluate, main, train_example


def control_of(example: str) -> dict[str, Any]:
    """The overrides that the example's header gives, in lines of the form `#   --set KEY=VALUE`."""
    overrides = {}
    for line in (EXAMPLES / f"{example}.yaml").read_text().splitlines():
        if line.startswith("#   --set "):
            _, assignment = shlex.split(line.removeprefix("#"))
            key, value = assignment.split("=", 1)
            overrides[key] = yaml.safe_load(value)
    return overrides


def measure(example: str, overrides: dict[str, Any], seed: int) -> Figures:
    run = train_example(example, seed, overrides)
    scores = evaluate(run.path, episodes=200)["agent"]
    return {"mean_reward": round(scores["mean_reward"], 3), **run.cost}


if __name__ == "__main__":
    cases = {}
    for name in ("memory", "goals", "entities", "vision"):
        cases[name] = partial(measure, name, {})
        cases[f"{name}-control"] = partial(measure, name, control_of(name))
    main(cases, __doc__)
