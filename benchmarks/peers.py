"""Sparring, Stable-Baselines3 and SBX in turn, each run in a fresh process. Prints each side's medians over the seeds.

The peers are installed into .peers/ on first use. To use a Python that has them already, name it in PEERS_PYTHON.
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
from pathlib import Path
from statistics import median
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PEERS = ["stable-baselines3==2.9.*", "sbx-rl==0.28.*", "box2d", "pygame-ce"]


def ppo(
    width: int, copies: int, buffer: int, batch: int, epochs: int, rounds: int
) -> dict[str, Any]:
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


def sac(width: int, steps: int) -> dict[str, Any]:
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
        }
        | {"ent_coef": 0.01},
    },
}


def peers_python() -> str:
    if named := os.environ.get("PEERS_PYTHON"):
        return named
    python = ROOT / ".peers" / "bin" / "python"
    ready = ROOT / ".peers" / "ready"
    if not ready.exists():
        venv.create(ready.parent, with_pip=True)
        for packages in (["torch"], PEERS):
            subprocess.check_call(
                [python, "-m", "pip", "install", "-q", "-c", ROOT / "constraints.txt", *packages]
            )
        ready.touch()
    return str(python)


def run(work: dict[str, Any], library: str, threads: int, seed: int) -> dict[str, float]:
    python = sys.executable if library == "sparring" else peers_python()
    with tempfile.TemporaryDirectory() as folder:
        work = work | {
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


def product_limit() -> float:
    """One core's GFLOP/s on the largest product of ppo_128."""
    import torch

    torch.set_num_threads(1)
    rows = torch.rand(1024, 128)
    weights = torch.rand(128, 128)
    result = torch.empty(1024, 128)
    seconds = (
        min(timeit.repeat(lambda: torch.mm(rows, weights, out=result), number=50, repeat=20)) / 50
    )
    return round(2 * 1024 * 128 * 128 / seconds / 1e9)


def compare(case: str, libraries: list[str], threads: list[int], seeds: list[int]) -> None:
    runs: dict[tuple[str, int], list[dict[str, float]]] = {
        (name, count): [] for count in threads for name in libraries
    }
    for seed in seeds:  # In turn, so that a slow minute hits every side.
        for (library, count), figures in runs.items():
            figures.append(run((SPEEDS | RACES)[case], library, count, seed))
    main_figure = "steps_per_second" if case in SPEEDS else "seconds"
    for (library, count), figures in runs.items():
        medians = {key: round(median(each[key] for each in figures), 1) for key in figures[0]}
        singles = [round(each[main_figure], 1) for each in figures]
        print(
            json.dumps(
                {"case": case, "library": library, "threads": count, **medians, "runs": singles}
            ),
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases",
        nargs="*",
        metavar="CASE",
        help=f"any of {', '.join(SPEEDS | RACES)} (default: all)",
    )
    parser.add_argument("--libraries", nargs="+", choices=["sparring", "sb3", "sbx"])
    parser.add_argument(
        "--threads", type=int, nargs="+", help="default: 1 and 2 for speeds, 1 for times to a score"
    )
    parser.add_argument(
        "--seeds", type=int, nargs="+", help="default: 3 seeds for speeds, 5 for times to a score"
    )
    given = parser.parse_args()
    if unknown := set(given.cases) - set(SPEEDS | RACES):
        parser.error(f"no case {', '.join(sorted(unknown))}")
    for case in given.cases or SPEEDS | RACES:
        if case in SPEEDS:
            usual = ["sparring", "sb3", "sbx"], [1, 2], [1, 2, 3]
        else:
            usual = ["sparring", "sb3"], [1], [1, 2, 3, 4, 5]
        compare(
            case, given.libraries or usual[0], given.threads or usual[1], given.seeds or usual[2]
        )
    # Last, since a child process starts with its parent's peak memory.
    print(json.dumps({"product_gflops": product_limit()}))
