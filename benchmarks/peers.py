"""Sparring, Stable-Baselines3 and SBX in turn. Prints each one's medians over the seeds.

Each run is a fresh process of contestant.py. The peers are installed into .peers/ on first use. To
use a Python that has them already, name it in PEERS_PYTHON.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
import venv
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import NamedTuple

from workloads import SPEEDS, WORKLOADS, Workload

ROOT = Path(__file__).resolve().parent.parent
PEERS = [
    "stable-baselines3==2.9.*",
    "sb3-contrib==2.9.*",
    "sbx-rl==0.28.*",
    "box2d",
    "pygame-ce",
    "minigrid",
]

# What is compared unless a flag says otherwise.
SPEED_DEFAULTS = {"threads": [1, 2], "seeds": [1, 2, 3]}
RACE_DEFAULTS = {"threads": [1], "seeds": [1, 2, 3, 4, 5]}


class Contestant(NamedTuple):
    library: str
    threads: int  # With 0, Sparring chooses its own.
    precision: str  # The peers have only float32.


def peers_python() -> str:
    """The path of a Python that has the peers. They are installed first if need be."""
    if named := os.environ.get("PEERS_PYTHON"):
        return named

    folder = ROOT / ".peers"
    python = folder / "bin" / "python"
    ready = folder / "ready"
    if not ready.exists():
        venv.create(folder, with_pip=True)
        install = [python, "-m", "pip", "install", "-q", "-c", ROOT / "constraints.txt"]
        subprocess.check_call([*install, "torch"])
        subprocess.check_call([*install, *PEERS])
        ready.touch()
    return str(python)


def run_contestant(
    workload: Workload, library: str, threads: int, seed: int, precision: str = "float32"
) -> dict[str, float]:
    """The figures of one run, in a fresh process."""
    python = sys.executable if library == "sparring" else peers_python()
    with tempfile.TemporaryDirectory() as folder:
        work = {
            **workload,
            "library": library,
            "threads": threads,
            "precision": precision,
            "seed": seed,
            "folder": folder,
            "launched": time.time(),
        }
        command = [python, ROOT / "benchmarks" / "contestant.py", json.dumps(work)]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{library} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def compare(case: str, contestants: list[Contestant], seeds: list[int]) -> None:
    """Print one line for each contestant."""
    workload = WORKLOADS[case]
    runs = defaultdict(list)
    # The contestants take turns, so that a slow minute of the machine hits them all.
    for seed in seeds:
        for each in contestants:
            runs[each].append(
                run_contestant(workload, each.library, each.threads, seed, each.precision)
            )

    main_figure = "steps_per_second" if case in SPEEDS else "seconds"
    for contestant, figures in runs.items():
        medians = {key: round(median(run[key] for run in figures), 1) for key in figures[0]}
        if case in SPEEDS:
            medians["gflops"] = round(medians[main_figure] * workload["flops"] / 1e9, 1)
        singles = [round(run[main_figure], 1) for run in figures]
        line = {"case": case, **contestant._asdict(), **medians, "runs": singles}
        print(json.dumps(line), flush=True)


def contestants_of(case: str, arguments: argparse.Namespace) -> list[Contestant]:
    defaults = SPEED_DEFAULTS if case in SPEEDS else RACE_DEFAULTS
    libraries = arguments.libraries or WORKLOADS[case].get("libraries", ["sparring", "sb3"])
    contestants = []
    for threads in arguments.threads or defaults["threads"]:
        for library in libraries:
            if library == "sparring":
                contestants += [Contestant(library, threads, each) for each in arguments.precisions]
            elif threads:
                contestants.append(Contestant(library, threads, "float32"))
    return contestants


def product_limit(threads: int) -> int:
    """The GFLOP/s of that many cores on the largest matrix product of ppo_128, in float32."""
    import torch

    torch.set_num_threads(threads)
    rows = torch.rand(1024, 128)
    weights = torch.rand(128, 128)
    result = torch.empty(1024, 128)

    products = 50
    times = timeit.repeat(lambda: torch.mm(rows, weights, out=result), number=products, repeat=20)
    seconds_per_product = min(times) / products
    operations = 2 * 1024 * 128 * 128
    return round(operations / seconds_per_product / 1e9)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"any of {', '.join(WORKLOADS)} (default: all)"
    )
    parser.add_argument("--libraries", nargs="+", choices=["sparring", "sb3", "sbx"])
    parser.add_argument(
        "--threads",
        type=int,
        nargs="+",
        help="0 lets Sparring choose (default: 1 and 2 for speeds, 1 for times to a score)",
    )
    parser.add_argument(
        "--precisions",
        nargs="+",
        choices=["float32", "bfloat16"],
        default=["float32"],
        help="Sparring's, since the peers have only float32",
    )
    parser.add_argument(
        "--seeds", type=int, nargs="+", help="default: 3 seeds for speeds, 5 for times to a score"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(WORKLOADS):
        parser.error(f"no case {', '.join(sorted(unknown))}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    for case in arguments.cases or WORKLOADS:
        defaults = SPEED_DEFAULTS if case in SPEEDS else RACE_DEFAULTS
        compare(case, contestants_of(case, arguments), arguments.seeds or defaults["seeds"])

    # This imports torch, so it comes last: a child process starts with its parent's peak memory.
    print(json.dumps({"product_gflops": {threads: product_limit(threads) for threads in (1, 2)}}))


if __name__ == "__main__":
    main()
