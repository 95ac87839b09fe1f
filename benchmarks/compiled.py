"""PPO's gradient step as plain code, replayed by `Tape`, and with its loss under `torch.compile`.

The compiler needs a C++ compiler. Its start-up is timed with an empty cache, and then in a second
process with that cache. It is given its best case: one graph of a fixed size, called from C++.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

import sparring
from sparring.cli.process import tune_process
from sparring.training import Batch, clipped_policy_loss

SIZES = {"2x64": (64, 256), "2x128": (128, 1024), "2x256": (256, 256)}  # Width, batch size.
STEPS = 32  # In one update, each of which `Tape` records anew.
UPDATES = 10


def trained_ppo(width: int, folder: str) -> Any:
    behavior = {
        "hyperparameters": {"buffer_size": 2048, "batch_size": 2048, "num_epoch": 1},
        "network_settings": {"hidden_units": width, "activation": "relu"},
        "max_steps": 2048,
    }
    config = {
        "environment": {"type": "gymnasium", "id": "CartPole-v1"},
        "behaviors": {"pole": behavior},
        "stats_writers": [],
    }
    return sparring.train(config, results_dir=folder, seed=1, force=True).trainers["pole"]


def measure(size: str, folder: str) -> dict[str, float]:
    """The milliseconds of a step in each form, and the seconds of the compiler's first step."""
    width, batch_size = SIZES[size]
    trainer = trained_ppo(width, folder)
    rollout = trainer.rollout
    rng = np.random.default_rng(0)
    advantages = rng.standard_normal(len(rollout), np.float32)

    def loss(obs: Tensor, action: Tensor, old_log_prob: Tensor, advantage: Tensor) -> Tensor:
        distribution, _ = trainer.policy([obs])
        log_prob = distribution.log_prob(distribution.mean, action)
        surrogate = clipped_policy_loss(log_prob, old_log_prob, advantage, 0.2)
        errors = (trainer.critic([obs])["extrinsic"] - advantage).square()
        return (surrogate + 0.5 * errors - 0.01 * distribution.entropy()).mean()

    def update(compute: Callable[..., Tensor], replayed: bool, steps: int = STEPS) -> float:
        def step(batch: Batch) -> dict[str, Tensor]:
            columns = [batch.take(rollout.log_prob), batch.take(advantages)]
            value = compute(batch.obs[0], batch.discrete, *columns)
            trainer.optimizer.step(value, 1e-4)
            return {"loss": value}

        tables: Iterable[np.ndarray] = rng.choice(rollout.transitions, (steps, batch_size))
        trainer.tape.usable = replayed
        start = time.perf_counter()
        trainer.gradient_steps(step, (Batch(rollout, rows, trainer.device) for rows in tables))
        return time.perf_counter() - start

    start = time.perf_counter()
    compiled = torch.compile(loss, fullgraph=True, dynamic=False, options={"cpp_wrapper": True})
    update(compiled, replayed=False, steps=1)
    figures = {"compile_seconds": round(time.perf_counter() - start, 1)}
    forms = {"plain": (loss, False), "tape": (loss, True), "compiled": (compiled, False)}
    for name, (compute, replayed) in forms.items():
        seconds = np.median([update(compute, replayed) for _ in range(UPDATES)])
        figures[f"{name}_ms"] = round(1000 * float(seconds) / STEPS, 2)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--cache", help="measure once in this process, with this cache folder")
    arguments = parser.parse_args()
    if arguments.cache:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = arguments.cache
        tune_process()
        torch.set_num_threads(1)
        (size,) = arguments.sizes
        print(json.dumps({"size": size, **measure(size, arguments.cache)}), flush=True)
        return
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as cache:
            for _ in ("empty", "filled"):
                subprocess.check_call([sys.executable, __file__, "--sizes", size, "--cache", cache])


if __name__ == "__main__":
    main()
