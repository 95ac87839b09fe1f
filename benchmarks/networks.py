"""The examples of memory, goals, entities and vision, each beside the control that its header gives."""

import functools
import shlex

import yaml
from harness import EXAMPLES, evaluate, main, train_example


def control_of(example):
    lines = (EXAMPLES / f"{example}.yaml").read_text().splitlines()
    pairs = (
        shlex.split(line.removeprefix("#"))[1].split("=", 1)
        for line in lines
        if line.startswith("#   --set ")
    )
    return {key: yaml.safe_load(value) for key, value in pairs}


def measure(example, overrides, seed):
    trial = train_example(example, seed, overrides)
    return {
        "mean_reward": round(evaluate(trial.run, episodes=200)["agent"]["mean_reward"], 3),
        **trial.cost,
    }


if __name__ == "__main__":
    cases = {}
    for name in ("memory", "goals", "entities", "vision"):
        cases[name] = functools.partial(measure, name, {})
        cases[f"{name}-control"] = functools.partial(measure, name, control_of(name))
    main(cases)
