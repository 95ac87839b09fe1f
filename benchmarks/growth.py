"""What more costs: frozen opponents, and ten times the copies, snapshots or replay rows.

Each run is a fresh process. The clock covers its second half, when windows and replays are full.
"""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

from harness import Figures, main, scratch_folder, train_example, under

from sparring.training import Collector, Harvest, Plan

UNMEASURED = {"save_steps": 4000, "measure_games": 0, "exploitability": False}
MIRROR = UNMEASURED | {"matchmaker": "latest"}
FROZEN = UNMEASURED | {"play_against_latest_model_ratio": 0, "max_opponents": 4, "window": 50}


class Workload(NamedTuple):
    example: str
    overrides: dict[str, Any]


def league(self_play: dict[str, Any], steps: int = 200_000) -> Workload:
    behavior = {"self_play": self_play, "max_steps": steps}
    return Workload("tic_tac_toe", under("behaviors.player", behavior))


def copies(count: int) -> Workload:
    overrides = {"environment.copies": count, "behaviors.cartpole.max_steps": 80_000}
    return Workload("cartpole", overrides)


def replay(rows: int) -> Workload:
    behavior = {
        "trainer_type": "sac",
        "hyperparameters": {"buffer_size": rows, "steps_per_update": 64, "batch_size": 256},
        "max_steps": 200_000,
        "time_horizon": 1024,
    }
    overrides = {"environment.copies": 64, **under("behaviors.pendulum", behavior)}
    return Workload("pendulum_sac", overrides)


# In each pair, the smaller workload comes first.
PAIRS = {
    "opponents": {"mirror": league(MIRROR), "4 frozen": league(FROZEN, steps=100_000)},
    "copies": {"16": copies(16), "160": copies(160)},
    "snapshots": {"5": league(FROZEN | {"window": 5}), "50": league(FROZEN)},
    "replay": {"10,000": replay(10_000), "100,000": replay(100_000)},
}


def measure(workload: Workload, seed: int) -> Figures:
    """Train in this process, noting when each round starts and how many decisions it collects."""
    starts: list[float] = []
    decisions: list[int] = []
    collect = Collector.collect

    def counting_collect(collector: Collector, plan: Plan) -> Harvest:
        starts.append(time.perf_counter())
        harvest = collect(collector, plan)
        decisions.append(sum(harvest.decisions.values()))
        return harvest

    with scratch_folder(), mock.patch.object(Collector, "collect", counting_collect):
        train_example(workload.example, seed, workload.overrides)

    # The start of the last round stops the clock, so that round's decisions do not count.
    middle = len(starts) // 2
    seconds = starts[-1] - starts[middle]
    peak_kilobytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "decisions_per_second": round(sum(decisions[middle:-1]) / seconds),
        "peak_mb": round(peak_kilobytes / 2**10),
    }


def measure_in_fresh_process(workload: Workload, seed: int) -> Figures:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(measure, workload, seed).result()


def compare(pair: dict[str, Workload], seed: int) -> Figures:
    figures = {name: measure_in_fresh_process(workload, seed) for name, workload in pair.items()}
    smaller, larger = figures.values()
    ratio = larger["decisions_per_second"] / smaller["decisions_per_second"]
    return {**figures, "ratio": round(ratio, 2)}


if __name__ == "__main__":
    main({name: partial(compare, pair) for name, pair in PAIRS.items()}, __doc__)
