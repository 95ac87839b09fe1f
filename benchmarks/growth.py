"""What more costs: frozen opponents beside mirror play, and ten times the copies, snapshots or replay rows.

Each run is a fresh process. The clock runs over the second half of it, when windows and replays are full.
"""

import multiprocessing
import resource
import tempfile
import time
from functools import partial
from typing import Any

from harness import EXAMPLES, main

import sparring
from sparring.training import Collector

LEAGUE = {"save_steps": 4000, "measure_games": 0, "exploitability": False}
FROZEN = LEAGUE | {"play_against_latest_model_ratio": 0, "max_opponents": 4, "window": 50}


def league(keys: dict[str, Any], steps: int = 200_000) -> tuple[str, dict[str, Any]]:
    return "tic_tac_toe", {"behaviors.player.self_play": keys, "behaviors.player.max_steps": steps}


def copies(count: int) -> tuple[str, dict[str, Any]]:
    return "cartpole", {"environment.copies": count, "behaviors.cartpole.max_steps": 80_000}


def replay(rows: int) -> tuple[str, dict[str, Any]]:
    keys = {"buffer_size": rows, "steps_per_update": 64, "batch_size": 256}
    behavior = {
        "trainer_type": "sac",
        "hyperparameters": keys,
        "max_steps": 200_000,
        "time_horizon": 1024,
    }
    return "pendulum_sac", {
        "environment.copies": 64,
        **{f"behaviors.pendulum.{k}": v for k, v in behavior.items()},
    }


PAIRS = {
    "opponents": {
        "mirror": league(LEAGUE | {"matchmaker": "latest"}),
        "4 frozen": league(FROZEN, 100_000),
    },
    "copies": {"16": copies(16), "160": copies(160)},
    "snapshots": {"5": league(FROZEN | {"window": 5}), "50": league(FROZEN)},
    "replay": {"10,000": replay(10_000), "100,000": replay(100_000)},
}


def measure(example: str, overrides: dict[str, Any], seed: int) -> dict[str, float]:
    rounds = []
    collect = Collector.collect

    def counted(*arguments: Any) -> Any:
        began = time.perf_counter()
        harvest = collect(*arguments)
        rounds.append((began, sum(harvest.decisions.values())))
        return harvest

    Collector.collect = counted
    with tempfile.TemporaryDirectory() as folder:
        overrides = overrides | {"stats_writers": ["jsonl"]}
        sparring.train(
            EXAMPLES / f"{example}.yaml", results_dir=folder, seed=seed, overrides=overrides
        )
    times, decisions = zip(*rounds[len(rounds) // 2 :], strict=True)
    return {
        "decisions_per_second": round(sum(decisions[:-1]) / (times[-1] - times[0])),
        "peak_mb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10),
    }


def compare(pair: dict[str, tuple[str, dict[str, Any]]], seed: int) -> dict[str, Any]:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        figures = {name: pool.apply(measure, (*run, seed)) for name, run in pair.items()}
    less, more = (each["decisions_per_second"] for each in figures.values())
    return {**figures, "ratio": round(more / less, 2)}


if __name__ == "__main__":
    main({name: partial(compare, pair) for name, pair in PAIRS.items()})
