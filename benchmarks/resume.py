"""Kill runs at random moments, resume them, and compare their ends with unbroken runs. Also memory over a long run."""

import json
import multiprocessing
import os
import random
import resource
import signal
import sys
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from harness import EXAMPLES, main, train_example

import sparring
from sparring.config import load_config
from sparring.discovery import discover
from sparring.storage import trainer_names

SMALL = {"hidden_units": 16, "normalize": True}
ON_POLICY = {"batch_size": 32, "buffer_size": 64}
LESSONS = [
    {
        "name": "short",
        "value": 2,
        "completion_criteria": {"behavior": "a", "measure": "progress", "threshold": 0.3},
    },
    {
        "name": "any",
        "value": {
            "sampler_type": "uniform",
            "sampler_parameters": {"min_value": 3, "max_value": 6},
        },
    },
]
# The environment, the behavior, and any further sections.
CONFIGS: dict[str, tuple[dict, dict, dict]] = {
    "ppo_memory": (
        {"type": "gymnasium", "id": "CartPole-v1"},
        {
            "hyperparameters": ON_POLICY,
            "network_settings": {**SMALL, "memory": {"sequence_length": 8, "memory_size": 8}},
        },
        {},
    ),
    "sac_replay": (
        {"type": "gymnasium", "id": "Pendulum-v1"},
        {
            "trainer_type": "sac",
            "hyperparameters": {
                "batch_size": 32,
                "buffer_size": 1000,
                "steps_per_update": 16,
                "save_replay_buffer": True,
            },
        },
        {},
    ),
    "poca": (
        {"type": "pettingzoo", "id": "sparring.testing:Teams"},
        {"trainer_type": "poca", "hyperparameters": ON_POLICY},
        {},
    ),
    "league_curriculum": (
        {"type": "pettingzoo", "id": "sparring.testing:Duel"},
        {
            "hyperparameters": ON_POLICY,
            "self_play": {
                "save_steps": 128,
                "swap_steps": 50,
                "window": 3,
                "matchmaker": "prioritized",
                "opponents": ["random"],
                "exploiters": 1,
                "measure_steps": 512,
                "measure_games": 4,
            },
        },
        {"environment_parameters": {"length": {"curriculum": LESSONS}}},
    ),
}


def config_for(name: str, saves: int) -> dict[str, Any]:
    environment, behavior, rest = CONFIGS[name]
    common = {
        "network_settings": SMALL,
        "max_steps": 128 * saves,
        "checkpoint_interval": 128,
        "summary_freq": 100,
    }
    behaviors = {"a": {**common, **behavior}}
    return {
        "environment": {**environment, "copies": 4},
        "behaviors": behaviors,
        "stats_writers": ["jsonl"],
        **rest,
    }


def train(config: dict[str, Any], folder: Path, seed: int) -> None:
    try:
        sparring.train(
            config, results_dir=folder.parent, run_id=folder.name, seed=seed, resume=folder.exists()
        )
    except KeyboardInterrupt:
        sys.exit(1)


def ending(run: Path) -> tuple[Any, ...]:
    """The bytes of every trainer's checkpoints, and the logged rows without their times."""
    stored = [
        path.read_bytes()
        for name in trainer_names(run)
        for path in sorted((run / name).glob("*.safetensors"))
    ]
    rows = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return stored, [
        {tag: value for tag, value in row.items() if not tag.startswith("Time/")} for row in rows
    ]


def kill_and_resume(name: str, kills: int, seed: int) -> dict[str, Any]:
    config = config_for(name, saves=3 * kills + 4)
    rng = random.Random(seed)
    root = Path(tempfile.mkdtemp())
    whole = root / "whole"
    broken = root / "broken"
    began = time.perf_counter()
    train(config, whole, seed)
    between_saves = (time.perf_counter() - began) / (3 * kills + 4)

    def being_written() -> set[Path]:
        return set(broken.glob("*/.*.partial"))

    done = during_a_save = 0
    while done < kills:
        states = set(broken.glob("run_state/state-*"))
        litter = being_written()
        child = multiprocessing.get_context("fork").Process(
            target=train, args=(config, broken, seed)
        )
        child.start()
        if done % 4:  # Let it get further. Every fourth kill may come during start-up instead.
            while child.is_alive() and set(broken.glob("run_state/state-*")) <= states:
                time.sleep(0.001)
        if done % 4 == 1:
            while child.is_alive() and being_written() <= litter:
                time.sleep(0.0002)
        else:
            time.sleep(rng.uniform(0, between_saves))
        if not child.is_alive():
            break
        assert child.pid is not None
        os.kill(child.pid, signal.SIGTERM if done % 4 == 2 else signal.SIGKILL)
        child.join()
        done += 1
        during_a_save += bool(being_written() - litter)
    train(config, broken, seed)
    return {
        "kills": done,
        "during_a_save": during_a_save,
        "identical": ending(broken) == ending(whole),
    }


def long_run(seed: int) -> dict[str, Any]:
    """Ten times the tic-tac-toe example. Memory is the resident size, and speed is in steps per CPU second."""
    marks: list[tuple[float, int]] = []

    def mark(*_: object) -> None:
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        logs = list(Path(tempfile.gettempdir()).glob("*/tic_tac_toe/metrics.jsonl"))
        rows = max(logs, key=os.path.getmtime).read_text().splitlines() if logs else []
        if rows and json.loads(rows[-1])["step"] >= (len(marks) + 1) * length:
            marks.append((time.process_time(), pages * resource.getpagesize()))

    example = load_config(EXAMPLES / "tic_tac_toe.yaml", discover())
    length = example.behaviors["player"].max_steps
    start = time.process_time()
    signal.signal(signal.SIGPROF, mark)
    signal.setitimer(signal.ITIMER_PROF, 0.25, 0.25)
    trial = train_example("tic_tac_toe", seed, {"behaviors.player.max_steps": 10 * length})
    signal.setitimer(signal.ITIMER_PROF, 0)
    mark()
    times = [start, *(moment for moment, _ in marks)]
    return {
        **trial.cost,
        "megabytes_by_tenth": [round(size / 1e6) for _, size in marks],
        "speed_by_tenth": [round(length / (after - before)) for before, after in pairwise(times)],
    }


if __name__ == "__main__":
    cases = {name: partial(kill_and_resume, name, 20) for name in CONFIGS}
    main(
        {
            **cases,
            **{f"{name}_short": partial(kill_and_resume, name, 4) for name in CONFIGS},
            "long_run": long_run,
        }
    )
