"""What every benchmark script shares: train an example, time it, score it, and print one JSON line per seed."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import sparring
from sparring.discovery import discover
from sparring.running import Run, evaluate_run

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"


class TimedRun(NamedTuple):
    run: Run
    seconds: float
    cpu_seconds: float

    @property
    def cost(self) -> dict[str, float]:
        steps = sum(trainer.steps for trainer in self.run.trainers.values())
        return {
            "steps": steps,
            "seconds": round(self.seconds, 1),
            "cpu_seconds": round(self.cpu_seconds, 1),
        }


def train_example(name: str, seed: int, overrides: Mapping[str, Any] | None = None) -> TimedRun:
    """Train `examples/<name>.yaml` into a temporary folder, which lasts until `main` ends."""
    wall = time.perf_counter()
    cpu = time.process_time()
    run = sparring.train(
        EXAMPLES / f"{name}.yaml",
        results_dir=tempfile.mkdtemp(),
        run_id=name,
        seed=seed,
        overrides={"stats_writers": ["jsonl"], **(overrides or {})},
    )
    return TimedRun(run, time.perf_counter() - wall, time.process_time() - cpu)


def evaluate(
    run: Run, episodes: int = 100, deterministic: bool = True
) -> dict[str, dict[str, Any]]:
    """What `sparring evaluate --json` prints."""
    return evaluate_run(
        run.path, discover(), name=None, episodes=episodes, seed=0, deterministic=deterministic
    )


def main(cases: Mapping[str, Callable[[int], Mapping[str, Any]]]) -> None:
    """Run the cases named on the command line. Each takes a seed and returns its figures."""
    parser = argparse.ArgumentParser()
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"any of {', '.join(cases)} (default: all)"
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"no case {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory(prefix="sparring-benchmark-") as tempfile.tempdir:
        for name in arguments.cases or cases:
            for seed in arguments.seeds:
                print(json.dumps({"case": name, "seed": seed, **cases[name](seed)}), flush=True)
