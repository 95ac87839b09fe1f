"""What most benchmarks share: train an example, time it, score it, and print a line of JSON."""

import argparse
import contextlib
import json
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from command_line import EXAMPLES, train

from sparring.discovery import discover
from sparring.running import evaluate_run  # This imports torch, before any clock starts.
from sparring.storage import find_checkpoint, trainer_names

Figures = dict[str, Any]
Case = Callable[[int], Figures]  # Takes a seed.

# Statistics go to metrics.jsonl alone, which leaves standard output to the figures.
QUIET = {"stats_writers": ["jsonl"]}


class TimedRun(NamedTuple):
    """A finished run.

    Attributes:
        path: Its folder.
        seconds: The wall-clock time of `sparring train`, without the start of Python.
        cpu_seconds: The CPU time of this process over the same span.
    """

    path: Path
    seconds: float
    cpu_seconds: float

    @property
    def steps(self) -> int:
        """The steps of all its trainers together."""
        return sum(find_checkpoint(self.path, name).steps for name in trainer_names(self.path))

    @property
    def cost(self) -> Figures:
        """The steps and times, as the benchmarks print them."""
        return {
            "steps": self.steps,
            "seconds": round(self.seconds, 1),
            "cpu_seconds": round(self.cpu_seconds, 1),
        }


@contextlib.contextmanager
def scratch_folder() -> Iterator[None]:
    """Gather every temporary folder that is made within, and remove them all at the end."""
    usual_folder = tempfile.tempdir
    with tempfile.TemporaryDirectory(prefix="sparring-benchmark-") as folder:
        tempfile.tempdir = folder
        try:
            yield
        finally:
            tempfile.tempdir = usual_folder


def new_run_path(name: str) -> Path:
    """A place for a run. Call it within `scratch_folder`, which `main` opens for its cases."""
    return Path(tempfile.mkdtemp()) / name


def train_example(name: str, seed: int, overrides: Mapping[str, Any] | None = None) -> TimedRun:
    """Train `examples/<name>.yaml` into a `new_run_path`, with overrides by dotted key."""
    path = new_run_path(name)
    wall_start = time.perf_counter()
    cpu_start = time.process_time()
    train(EXAMPLES / f"{name}.yaml", path, seed, {**QUIET, **(overrides or {})})
    return TimedRun(path, time.perf_counter() - wall_start, time.process_time() - cpu_start)


def under(section: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """Overrides for keys of one section: `under("a.b", {"c": 1})` is `{"a.b.c": 1}`."""
    return {f"{section}.{key}": value for key, value in values.items()}


def evaluate(run: Path, episodes: int = 100) -> dict[str, Figures]:
    """What `sparring evaluate --json` prints: each trainer's scores when it acts greedily."""
    return evaluate_run(run, discover(), name=None, episodes=episodes, seed=0, deterministic=True)


def logged_rows(run: Path) -> list[dict[str, Any]]:
    """The rows of a run's metrics.jsonl."""
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def main(
    cases: Mapping[str, Case], description: str | None = None, words: list[str] | None = None
) -> None:
    """Run the cases named on the command line, and print one line for each case and seed.

    Args:
        cases: By name, a function that takes a seed and returns its figures.
        description: What `--help` says of the script.
        words: What is left of the command line, if the script has read arguments of its own.
    """
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"any of {', '.join(cases)} (default: all)"
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    arguments = parser.parse_args(words)
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"no case {', '.join(sorted(unknown))}")

    with scratch_folder():
        for name in arguments.cases or cases:
            for seed in arguments.seeds:
                figures = cases[name](seed)
                print(json.dumps({"case": name, "seed": seed, **figures}), flush=True)
