"""`sparring sweep`."""

import argparse
import contextlib
import importlib.util
import json
import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from sparring.cli.train import add_set_option
from sparring.config import Choice, RunConfig, choice_field
from sparring.config.run import CheckpointSettings
from sparring.errors import InputError, SparringError
from sparring.hooks import Subparsers
from sparring.installing import pip_command
from sparring.registry import Registry

if TYPE_CHECKING:
    from sparring.sweep.results import Results

logger = logging.getLogger("sparring")

MOST_SEEDS = 1000


@attrs.frozen
class LauncherOption:
    launcher: Choice = choice_field("sweep_launcher", None)


def add_parser(commands: Subparsers) -> None:
    parser = commands.add_parser(
        "sweep",
        help="train a config with several seeds and a grid of settings, and compare them",
        description="Train every combination of the --grid values with each seed. Run it again to go on after a stop.",
        epilog="example: sparring sweep cartpole.yaml --grid behaviors.cartpole.hyperparameters.beta=0,1e-2",
    )
    parser.add_argument("config", metavar="CONFIG", help="a YAML file")
    text = "a key as for --set, and its values; may be repeated"
    parser.add_argument("--grid", action="append", default=[], metavar="KEY=VALUE,...", help=text)
    parser.add_argument(
        "--seeds", type=int, default=5, metavar="N", help="seeds for each setting (default: 5)"
    )
    add_set_option(parser)
    text = (
        "the statistic to compare (default: exploitability, rating or reward, whichever is logged)"
    )
    parser.add_argument("--metric", metavar="TAG", help=text)
    parser.add_argument(
        "--jobs", type=int, metavar="N", help="trials at once (default: as many as the cores allow)"
    )
    text = "where trials run: a name, or YAML such as '{type: ray, address: auto}' (default: local)"
    parser.add_argument("--launcher", default="local", metavar="TYPE", help=text)
    text = "the sweep's folder in the results folder (default: CONFIG's name, then -sweep)"
    parser.add_argument("--run-id", metavar="NAME", help=text)
    parser.add_argument(
        "--results-dir", metavar="DIR", help="where runs are kept (default: results)"
    )
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    parser.set_defaults(handler=sweep)


def sweep(arguments: argparse.Namespace) -> None:
    from sparring.sweep.grid import expand, read_grid

    if not 1 <= arguments.seeds <= MOST_SEEDS:
        raise InputError(
            f"--seeds is how many to train, from 1 to {MOST_SEEDS:,}, not {arguments.seeds}."
        )
    if arguments.jobs is not None and arguments.jobs < 1:
        raise InputError(f"--jobs must be at least 1, not {arguments.jobs}.")
    registry = arguments.registry
    launcher = read_launcher(arguments.launcher, registry)
    flags = [
        (f"--{key.replace('_', '-')}", {f"checkpoint_settings.{key}": value})
        for key in ("run_id", "results_dir")
        if (value := getattr(arguments, key)) is not None
    ]
    points = expand(arguments.config, [*arguments.set, *flags], read_grid(arguments.grid), registry)

    from sparring.sweep.folder import Record
    from sparring.sweep.results import read_results
    from sparring.sweep.schedule import opened, run_trials, store

    configs = {setting.name: config for setting, config in points}
    folder = folder_of(arguments, points[0][1])
    first = max(0, points[0][1].env_settings.seed)
    seeds = list(range(first, first + arguments.seeds))
    record = Record(
        settings=[setting for setting, _ in points], seeds=seeds, metric=arguments.metric
    )
    with opened(folder, record, configs, registry):
        with contextlib.redirect_stdout(
            sys.stderr
        ):  # What a launcher prints must stay out of the results.
            run_trials(folder, record, configs, launcher, arguments.jobs)
        results = read_results(folder, record)
        store(folder / "results.json", as_json := json.dumps(results.to_plain(), indent=2))
        if all(map(importlib.util.find_spec, ("matplotlib", "jinja2"))):
            from sparring.sweep.page import render_sweep

            store(page := folder / "report.html", render_sweep(results))
            logger.info("Wrote %s. Open it in a browser: %s", page, page.absolute().as_uri())
        else:
            logger.info(
                "`sparring report %s` draws the curves, after: %s",
                folder,
                pip_command("sparring[report]"),
            )
    print(as_json if arguments.json else describe(results))
    if failed := results.with_status("failed"):
        raise SparringError(
            f"{len(failed)} of {len(points) * len(seeds)} trials failed. The same command tries them again.\n"
            f"{failed[0]}: {record.outcomes[failed[0]]}"
        )


def read_launcher(text: str, registry: Registry) -> Choice:
    from sparring.config.loading import structure
    from sparring.config.parsing.nodes import Node
    from sparring.config.parsing.reader import read_text

    return structure(
        Node({"launcher": read_text(text, "--launcher")}, "--launcher"), LauncherOption, registry
    )[0].launcher


def folder_of(arguments: argparse.Namespace, config: RunConfig) -> Path:
    options = config.checkpoint_settings
    named = arguments.run_id is not None or options.run_id != CheckpointSettings().run_id
    return options.results_dir / (
        options.run_id if named else f"{Path(arguments.config).stem}-sweep"
    )


def describe(results: "Results") -> str:
    parts = []
    for trainer in results.rankings:
        table = results.cells(trainer)
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        sides = "<" * (len(widths) - 3) + ">>>"
        lines = ["  ".join(map("{:{}{}}".format, row, sides, widths)) for row in table]
        parts.append("\n".join([f"{results.metric} of {trainer}", "", *lines]))
    if not parts:
        return "No finished trial has logged a score."
    return "\n\n".join([*parts, "\n".join([results.method, *results.cautions()])])
