"""Training as a user of the `sparring` command gets it, but in the benchmark's own process.

The command tunes the allocator and the garbage collector, which `sparring.train` leaves alone. In
its own process, a benchmark can put a clock in an env, and leave the start of Python out of a time.

This module imports no torch, so a script decides for itself whether that import is timed.
"""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import sparring.cli

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"


def train(
    config: Path | Mapping[str, Any],
    run: Path,
    seed: int,
    overrides: Mapping[str, Any] | None = None,
    resume: bool = False,
) -> None:
    """Run `sparring train`.

    Args:
        config: A YAML file, or its content, which is then written to a file beside `run`.
        run: The folder to train into. Its parent must exist.
        seed: The run's seed.
        overrides: Values by dotted key. Each becomes one `--set`.
        resume: Whether to continue the run that is in the folder.

    Raises:
        SystemExit: The command failed or was interrupted. It has said why on standard error.
    """
    if isinstance(config, Mapping):
        config_file = run.with_name(f"{run.name}.yaml")
        config_file.write_text(json.dumps(config))  # JSON is valid YAML.
    else:
        config_file = config

    words = ["train", str(config_file), f"--seed={seed}"]
    words += [f"--results-dir={run.parent}", f"--run-id={run.name}"]
    for key, value in (overrides or {}).items():
        words += ["--set", f"{key}={json.dumps(value)}"]
    if resume:
        words.append("--resume")
    _run_command(words)


def _run_command(words: list[str]) -> None:
    # `main` tunes the process only when it reads `sys.argv` itself. The script's name stays in
    # place, since Ray's workers import from the folder that it names.
    own_words = sys.argv[1:]
    sys.argv[1:] = words
    try:
        status = sparring.cli.main()
    finally:
        sys.argv[1:] = own_words
    if status != 0:
        sys.exit(status)
