"""Train the untouched starter of each task, and score the greedy policy.

The starters' settings were chosen on the tasks of TUNED and MUJOCO, and never on those of HELD_OUT.
The MuJoCo tasks need the `mujoco` extra. To ablate a setting, give it with --set:

    python benchmarks/suite.py acrobot --set hyperparameters.normalize_returns=false
"""

import argparse
import functools
import json
import subprocess
import time
from pathlib import Path
from typing import Any, NamedTuple

import harness
import yaml
from command_line import train
from harness import Figures
from peers import peers_python

import sparring

SB3_STEPS = 100_000


class Case(NamedTuple):
    """One task.

    Attributes:
        env_id: Its name in Gymnasium.
        episodes: How many episodes score it.
        max_steps: Replaces the starter's budget, unless it is None.
        units: The arguments of a `Rescaled` wrapper, or None. The score is in the usual units.
    """

    env_id: str
    episodes: int = 1000
    max_steps: int | None = None
    units: dict[str, float] | None = None


TUNED = {
    "cartpole": Case("CartPole-v1"),
    "acrobot": Case("Acrobot-v1"),
    "mountain_car": Case("MountainCar-v0"),
    "pendulum": Case("Pendulum-v1"),
    "mountain_car_continuous": Case("MountainCarContinuous-v0"),
    "lunar_lander": Case("LunarLander-v3"),
    "taxi": Case("Taxi-v4"),
    "frozen_lake": Case("FrozenLake-v1"),
    "door_key": Case("MiniGrid-DoorKey-6x6-v0"),
}
RESCALED = {
    "mountain_car_rescaled": Case(
        "MountainCar-v0", units={"reward": 1e4, "observation": 1e-4, "shift": 10}
    ),
    "pendulum_rescaled": Case(
        "Pendulum-v1", units={"reward": 1e-4, "observation": 1e4, "shift": -100}
    ),
}
HELD_OUT = {
    "blackjack": Case("Blackjack-v1", episodes=20_000),
    "lunar_lander_continuous": Case("LunarLanderContinuous-v3", episodes=200),
    "bipedal_walker": Case("BipedalWalker-v3", episodes=50),
    "reacher": Case("Reacher-v5", episodes=200),
}
MUJOCO = {
    "double_pendulum": Case("InvertedDoublePendulum-v5", episodes=50, max_steps=1_000_000),
    "hopper": Case("Hopper-v5", episodes=32, max_steps=1_000_000),
    "walker": Case("Walker2d-v5", episodes=32, max_steps=1_000_000),
    "half_cheetah": Case("HalfCheetah-v5", episodes=32, max_steps=1_000_000),
}
CASES = TUNED | RESCALED | HELD_OUT | MUJOCO


def run_starter(case: Case, trainer: str | None, changes: dict[str, Any], seed: int) -> Figures:
    """The time covers writing the starter and training it, but not starting Python."""
    env_overrides = {}
    if case.units:
        env_overrides["environment.wrappers"] = [{"id": "rescaled:Rescaled", "args": case.units}]
        env_overrides["environment.scores"] = "own"
    if case.max_steps:
        changes = {"max_steps": case.max_steps, **changes}
    run = harness.new_run_path("run")
    starter = run.with_name("starter.yaml")

    start = time.perf_counter()
    environment = f"gymnasium:{case.env_id}"
    text = sparring.starter_config(environment, trainer=trainer, overrides=env_overrides)
    starter.write_text(text, encoding="utf-8")
    train(starter, run, seed, {**harness.QUIET, **harness.under("behaviors.agent", changes)})
    seconds = time.perf_counter() - start

    scores = harness.evaluate(run, case.episodes)["agent"]
    score = scores["mean_reward"]
    return {"score": round(score, 3), "steps": scores["steps"], "seconds": round(seconds)}


def run_sb3(case: Case, seed: int) -> Figures:
    if case.units:
        raise SystemExit("--sb3 takes only the tasks that are in their usual units.")
    script = Path(__file__).with_name("suite_sb3.py")
    arguments = [case.env_id, seed, case.max_steps or SB3_STEPS, case.episodes]
    output = subprocess.check_output([peers_python(), script, *map(str, arguments)], text=True)
    return json.loads(output.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--trainer")
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--sb3", action="store_true")
    arguments, words = parser.parse_known_args()
    if arguments.sb3 and (arguments.trainer or arguments.set):
        parser.error("--sb3 trains at its defaults, so it takes neither --trainer nor --set")

    changes = {}
    for assignment in arguments.set:
        key, _, value = assignment.partition("=")
        changes[key] = yaml.safe_load(value)

    cases = {}
    for name, case in CASES.items():
        if arguments.sb3:
            cases[name] = functools.partial(run_sb3, case)
        else:
            cases[name] = functools.partial(run_starter, case, arguments.trainer, changes)
    options = "--trainer TYPE picks the algorithm, and --sb3 trains Stable-Baselines3 instead."
    harness.main(cases, f"{__doc__}\n{options}", words)


if __name__ == "__main__":
    main()
