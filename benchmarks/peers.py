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
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PEERS = ["stable-baselines3==2.9.*", "sbx-rl==0.28.*", "box2d", "pygame-ce", "minigrid"]

# A workload names an `algorithm`, an `env`, its `copies`, and under `peers` the peers' settings.
#
# One that measures speed adds the `width` of the two hidden layers, Sparring's hyperparameters
# under `sparring`, the steps of the `warm_up`, and the `steps` that are timed after it.
#
# One that races to a `score` adds the `example` that Sparring trains, the peers' `budget` of steps,
# and under `falling` the first values of any of their settings that fall linearly to 0.
Workload = dict[str, Any]


def ppo(width: int, copies: int, buffer: int, batch: int, epochs: int, rounds: int) -> Workload:
    return {
        "algorithm": "ppo",
        "env": "CartPole-v1",
        "width": width,
        "copies": copies,
        "warm_up": buffer,
        "steps": rounds * buffer,
        "sparring": {"buffer_size": buffer, "batch_size": batch, "num_epoch": epochs},
        "peers": {"n_steps": buffer // copies, "batch_size": batch, "n_epochs": epochs},
    }


def sac(width: int, steps: int) -> Workload:
    return {
        "algorithm": "sac",
        "env": "Pendulum-v1",
        "width": width,
        "copies": 1,
        "warm_up": 320,
        "steps": steps,
        "sparring": {"batch_size": 256, "buffer_init_steps": 256, "steps_per_update": 1},
        "peers": {"batch_size": 256, "learning_starts": 256, "buffer_size": 50_000},
    }


SPEEDS = {
    "ppo_64": ppo(width=64, copies=16, buffer=2048, batch=256, epochs=4, rounds=14),
    "ppo_128": ppo(width=128, copies=64, buffer=8192, batch=1024, epochs=3, rounds=7),
    "sac_64": sac(width=64, steps=512),
    "sac_256": sac(width=256, steps=256),
}
# Sparring trains its example. Stable-Baselines3 has the settings of RL Baselines3 Zoo.
RACES = {
    "cartpole_to_475": {
        "algorithm": "ppo",
        "env": "CartPole-v1",
        "score": 475,
        "example": "cartpole.yaml",
        "copies": 8,
        "budget": 100_000,
        "peers": {
            "n_steps": 32,
            "batch_size": 256,
            "n_epochs": 20,
            "gamma": 0.98,
            "gae_lambda": 0.8,
        },
        "falling": {"learning_rate": 1e-3, "clip_range": 0.2},
    },
    "lunar_lander_to_200": {
        "algorithm": "ppo",
        "env": "LunarLander-v3",
        "score": 200,
        "example": "lunar_lander.yaml",
        "copies": 16,
        "budget": 1_000_000,
        "peers": {
            "n_steps": 1024,
            "batch_size": 64,
            "n_epochs": 4,
            "gamma": 0.999,
            "gae_lambda": 0.98,
            "ent_coef": 0.01,
        },
    },
}
WORKLOADS = SPEEDS | RACES

# What is compared unless a flag says otherwise.
SPEED_DEFAULTS = {"libraries": ["sparring", "sb3", "sbx"], "threads": [1, 2], "seeds": [1, 2, 3]}
RACE_DEFAULTS = {"libraries": ["sparring", "sb3"], "threads": [1], "seeds": [1, 2, 3, 4, 5]}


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


def run_contestant(workload: Workload, library: str, threads: int, seed: int) -> dict[str, float]:
    """The figures of one run, in a fresh process."""
    python = sys.executable if library == "sparring" else peers_python()
    with tempfile.TemporaryDirectory() as folder:
        work = {
            **workload,
            "library": library,
            "threads": threads,
            "seed": seed,
            "folder": folder,
            "launched": time.time(),
        }
        command = [python, ROOT / "benchmarks" / "contestant.py", json.dumps(work)]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{library} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def compare(case: str, libraries: list[str], threads: list[int], seeds: list[int]) -> None:
    """Print one line for each library and thread count."""
    contestants = [(library, count) for count in threads for library in libraries]
    runs = defaultdict(list)
    # The contestants take turns, so that a slow minute of the machine hits them all.
    for seed in seeds:
        for library, count in contestants:
            runs[library, count].append(run_contestant(WORKLOADS[case], library, count, seed))

    main_figure = "steps_per_second" if case in SPEEDS else "seconds"
    for (library, count), figures in runs.items():
        medians = {key: round(median(run[key] for run in figures), 1) for key in figures[0]}
        singles = [round(run[main_figure], 1) for run in figures]
        line = {"case": case, "library": library, "threads": count, **medians, "runs": singles}
        print(json.dumps(line), flush=True)


def product_limit() -> int:
    """One core's GFLOP/s on the largest matrix product of ppo_128."""
    import torch

    torch.set_num_threads(1)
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
        "--threads", type=int, nargs="+", help="default: 1 and 2 for speeds, 1 for times to a score"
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
        compare(
            case,
            libraries=arguments.libraries or defaults["libraries"],
            threads=arguments.threads or defaults["threads"],
            seeds=arguments.seeds or defaults["seeds"],
        )

    # This imports torch, so it comes last: a child process starts with its parent's peak memory.
    print(json.dumps({"product_gflops": product_limit()}))


if __name__ == "__main__":
    main()
