"""Kill runs at random moments, resume them, and compare their ends with those of unbroken runs.

The case `long_run` is of another kind: it follows memory and speed over a long run.
"""

import json
import multiprocessing
import os
import random
import resource
import signal
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from command_line import EXAMPLES, train
from harness import QUIET, Figures, logged_rows, main, new_run_path, train_example

import sparring
from sparring.storage import trainer_names

STEPS_PER_SAVE = 128
SMALL_NETWORK = {"hidden_units": 16, "normalize": True}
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


class Setup(NamedTuple):
    """What sets one case's config apart from the others."""

    environment: dict[str, Any]
    behavior: dict[str, Any]
    environment_parameters: dict[str, Any] | None = None


SETUPS = {
    "ppo_memory": Setup(
        environment={"type": "gymnasium", "id": "CartPole-v1"},
        behavior={
            "hyperparameters": ON_POLICY,
            "network_settings": {
                **SMALL_NETWORK,
                "memory": {"sequence_length": 8, "memory_size": 8},
            },
        },
    ),
    "sac_replay": Setup(
        environment={"type": "gymnasium", "id": "Pendulum-v1"},
        behavior={
            "trainer_type": "sac",
            "hyperparameters": {
                "batch_size": 32,
                "buffer_size": 1000,
                "steps_per_update": 16,
                "save_replay_buffer": True,
            },
        },
    ),
    "poca": Setup(
        environment={"type": "pettingzoo", "id": "sparring.testing:Teams"},
        behavior={"trainer_type": "poca", "hyperparameters": ON_POLICY},
    ),
    "league_curriculum": Setup(
        environment={"type": "pettingzoo", "id": "sparring.testing:Duel"},
        behavior={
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
        environment_parameters={"length": {"curriculum": LESSONS}},
    ),
}


class Kill(NamedTuple):
    """When and how to end a process. Unless it comes during a save, it comes after a random delay.

    Attributes:
        signal_number: The signal to send.
        after_a_save: Whether to let the process finish a save first, so that the run gets further.
        during_a_save: Whether to wait until it is writing a file.
    """

    signal_number: int
    after_a_save: bool = True
    during_a_save: bool = False


# These take turns.
KILLS = (
    Kill(signal.SIGKILL, after_a_save=False),  # This one may come during start-up.
    Kill(signal.SIGKILL, during_a_save=True),
    Kill(signal.SIGTERM),
    Kill(signal.SIGKILL),
)


def config_for(setup: Setup, saves: int) -> dict[str, Any]:
    behavior = {
        "network_settings": SMALL_NETWORK,
        "max_steps": STEPS_PER_SAVE * saves,
        "checkpoint_interval": STEPS_PER_SAVE,
        "summary_freq": 100,
        **setup.behavior,
    }
    return {
        "environment": {**setup.environment, "copies": 4},
        "environment_parameters": setup.environment_parameters,
        "behaviors": {"a": behavior},
        **QUIET,
    }


def train_or_resume(config: dict[str, Any], run: Path, seed: int) -> None:
    train(config, run, seed, resume=run.exists())


def finished_saves(run: Path) -> set[Path]:
    return set(run.glob("run_state/state-*"))


def partial_files(run: Path) -> set[Path]:
    """The files that are being written, and those that a killed process was writing."""
    return set(run.glob("*/.*.partial"))


def train_and_kill(
    training: Callable[[], None], run: Path, kill: Kill, rng: random.Random, longest_delay: float
) -> bool:
    """Train in a child process, and kill it. Returns False if it ended by itself first."""
    earlier_saves = finished_saves(run)
    earlier_partials = partial_files(run)
    child = multiprocessing.get_context("fork").Process(target=training)
    child.start()

    if kill.after_a_save:
        while child.is_alive() and finished_saves(run) <= earlier_saves:
            time.sleep(0.001)
    if kill.during_a_save:
        while child.is_alive() and partial_files(run) <= earlier_partials:
            time.sleep(0.0002)
    else:
        time.sleep(rng.uniform(0, longest_delay))

    if not child.is_alive():
        return False
    os.kill(child.pid, kill.signal_number)
    child.join()
    return True


def checkpoint_bytes(run: Path) -> list[bytes]:
    files = []
    for name in trainer_names(run):
        files += sorted((run / name).glob("*.safetensors"))
    return [file.read_bytes() for file in files]


def rows_without_times(run: Path) -> list[dict[str, Any]]:
    rows = []
    for row in logged_rows(run):
        rows.append({tag: value for tag, value in row.items() if not tag.startswith("Time/")})
    return rows


def kill_and_resume(setup: Setup, kills: int, seed: int) -> Figures:
    """Whether a run that is killed `kills` times stores and logs what an unbroken one does."""
    saves = 3 * kills + 4
    config = config_for(setup, saves)

    whole = new_run_path("whole")
    start = time.perf_counter()
    train(config, whole, seed)
    seconds_per_save = (time.perf_counter() - start) / saves

    broken = new_run_path("broken")
    training = partial(train_or_resume, config, broken, seed)
    rng = random.Random(seed)
    killed = 0
    during_a_save = 0
    while killed < kills:
        earlier_partials = partial_files(broken)
        kill = KILLS[killed % len(KILLS)]
        if not train_and_kill(training, broken, kill, rng, longest_delay=seconds_per_save):
            break
        killed += 1
        if partial_files(broken) - earlier_partials:
            during_a_save += 1
    training()

    same_checkpoints = checkpoint_bytes(broken) == checkpoint_bytes(whole)
    same_rows = rows_without_times(broken) == rows_without_times(whole)
    return {
        "kills": killed,
        "during_a_save": during_a_save,
        "identical": same_checkpoints and same_rows,
    }


def resident_bytes() -> int:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * resource.getpagesize()


def last_logged_step(example: str) -> int:
    """How far the newest run of an example has come, which may still be training."""
    logs = list(Path(tempfile.gettempdir()).glob(f"*/{example}/metrics.jsonl"))
    if not logs:
        return 0
    lines = max(logs, key=os.path.getmtime).read_text().splitlines()
    return json.loads(lines[-1])["step"] if lines else 0


def long_run(seed: int) -> Figures:
    """Ten times the tic-tac-toe example: resident memory, and steps per CPU second, by tenth."""
    tenth = sparring.load_config(EXAMPLES / "tic_tac_toe.yaml").behaviors["player"].max_steps
    cpu_times = [time.process_time()]  # At the start, and at the end of each tenth.
    sizes: list[int] = []

    def note_finished_tenth(*_: object) -> None:
        size = resident_bytes()
        if last_logged_step("tic_tac_toe") >= (len(sizes) + 1) * tenth:
            cpu_times.append(time.process_time())
            sizes.append(size)

    # A timer looks at the run's log four times in each CPU second.
    signal.signal(signal.SIGPROF, note_finished_tenth)
    signal.setitimer(signal.ITIMER_PROF, 0.25, 0.25)
    run = train_example("tic_tac_toe", seed, {"behaviors.player.max_steps": 10 * tenth})
    signal.setitimer(signal.ITIMER_PROF, 0)
    note_finished_tenth()

    return {
        **run.cost,
        "megabytes_by_tenth": [round(size / 1e6) for size in sizes],
        "speed_by_tenth": [round(tenth / (end - start)) for start, end in pairwise(cpu_times)],
    }


CASES = {
    **{name: partial(kill_and_resume, setup, 20) for name, setup in SETUPS.items()},
    **{f"{name}_short": partial(kill_and_resume, setup, 4) for name, setup in SETUPS.items()},
    "long_run": long_run,
}

if __name__ == "__main__":
    main(CASES, __doc__)
