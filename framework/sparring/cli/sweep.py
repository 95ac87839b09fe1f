"""`sparring sweep`. The sweep's modules are imported late, so that `--help` stays quick."""

import argparse
import contextlib
import math
import os
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from sparring.cli.options import add_set_option
from sparring.config import Choice, RunConfig, choice_field
from sparring.errors import InputError, SparringError
from sparring.hooks import Subparsers
from sparring.registry import Registry

if TYPE_CHECKING:
    from sparring.sweep.grid import Setting
    from sparring.sweep.results import SweepResults

GRID_SEEDS = 5  # By default.
MOST_SEEDS = 1000
MOST_TRIALS = 100_000
FIGURE_COLUMNS = 3  # The last columns of the table, which align to the right.


@attrs.frozen
class LauncherOption:
    """Lets `--launcher` be read and checked like a component in a config."""

    launcher: Choice = choice_field("sweep_launcher", None)


def add_parser(commands: Subparsers) -> None:
    """Add the command and its flags."""
    parser = commands.add_parser(
        "sweep",
        help="train a config with several seeds and a grid of settings, and compare them",
        description=(
            "Train every combination of the --grid values with each seed, or let Optuna choose "
            "settings with --search. Run it again to go on after a stop."
        ),
        epilog=(
            "example: sparring sweep cartpole.yaml "
            "--grid behaviors.cartpole.hyperparameters.beta=0,1e-2"
        ),
    )
    parser.add_argument("config", metavar="CONFIG", help="a YAML file")
    parser.add_argument(
        "--grid",
        action="append",
        default=[],
        metavar="KEY=VALUE,...",
        help="a key as for --set, and its values; may be repeated",
    )
    parser.add_argument(
        "--search",
        action="append",
        default=[],
        metavar="KEY=RANGE",
        help="a key for Optuna to tune, over LOW..HIGH, log:LOW..HIGH or A,B,C; may be repeated",
    )
    parser.add_argument(
        "--trials", type=int, metavar="N", help="settings that --search tries (default: 20)"
    )
    parser.add_argument(
        "--no-pruning", action="store_true", help="let --search finish even the trials that lag"
    )
    parser.add_argument(
        "--seeds",
        type=int,
        metavar="N",
        help=f"seeds for each setting (default: {GRID_SEEDS}, and with --search 1)",
    )
    add_set_option(parser)
    parser.add_argument(
        "--metric",
        metavar="TAG",
        help=(
            "the statistic to compare, or balance for how even a game's seats are "
            "(default: exploitability, rating or reward, whichever is logged)"
        ),
    )
    parser.add_argument(
        "--jobs",
        type=int,
        metavar="N",
        help="trials at once (default: as many as the cores and the memory allow)",
    )
    parser.add_argument(
        "--launcher",
        default="local",
        metavar="TYPE",
        help=(
            'where trials run: a name, or YAML such as "{type: ray, address: auto}" '
            "(default: local)"
        ),
    )
    parser.add_argument(
        "--run-id",
        metavar="NAME",
        help="the sweep's folder in the results folder (default: CONFIG's name, then -sweep)",
    )
    parser.add_argument(
        "--results-dir",
        metavar="DIR",
        help="where runs are kept (default: results)",
    )
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    parser.set_defaults(handler=sweep)


def sweep(arguments: argparse.Namespace) -> None:
    """Check every setting, train the trials that are not finished, and print the ranking.

    Raises:
        InputError: A flag or a setting's config is at fault, or the folder cannot be used.
        SparringError: Some trials failed. The results of the others are printed first.
    """
    _check_counts(arguments.seeds, arguments.jobs)
    launcher = _read_launcher(arguments.launcher, arguments.registry)
    overrides = [*arguments.set, *_folder_overrides(arguments.run_id, arguments.results_dir)]
    if arguments.search and arguments.metric == "balance":
        raise InputError(
            "--metric balance is measured after the training, so --search cannot follow it. "
            "Use --grid."
        )
    if arguments.search:
        _sweep_by_search(arguments, overrides, launcher)
    elif arguments.trials is not None or arguments.no_pruning:
        raise InputError("--trials and --no-pruning are for --search, which is not given.")
    else:
        _sweep_grid(arguments, overrides, launcher)


def _sweep_by_search(arguments: argparse.Namespace, overrides: list[Any], launcher: Choice) -> None:
    """A search expects some settings to fail, and so fails only if none has finished."""
    from sparring.cli.sweep_search import search

    results = search(arguments, overrides, launcher)
    _print_results(results, arguments.json)
    if not results.with_status("finished"):
        causes = [
            f"\n{name}: {results.record.outcomes[name]}" for name in results.with_status("failed")
        ]
        raise SparringError(f"No trial has finished.{''.join(causes[:1])}")


def _sweep_grid(arguments: argparse.Namespace, overrides: list[Any], launcher: Choice) -> None:
    from sparring.sweep.grid import expand_grid, read_grid
    from sparring.sweep.room import refuse_too_many_jobs, trials_that_fit

    arguments.seeds = arguments.seeds or GRID_SEEDS
    grid = read_grid(arguments.grid)
    total = _count_trials(grid, arguments.seeds)
    points = expand_grid(arguments.config, overrides, grid, arguments.registry)

    most_jobs = total
    if launcher.type == "local":  # Any other may run the trials on larger machines.
        most_jobs = trials_that_fit(points)
        refuse_too_many_jobs(min(arguments.jobs or 1, total), most_jobs)

    results = _train(arguments, points, launcher, most_jobs)
    _print_results(results, arguments.json)

    failed = results.with_status("failed")
    if failed:
        raise SparringError(
            f"{len(failed)} of {total} trials failed. The same command tries them again.\n"
            f"{failed[0]}: {results.record.outcomes[failed[0]]}"
        )


def _check_counts(seeds: int | None, jobs: int | None) -> None:
    if seeds is not None and not 1 <= seeds <= MOST_SEEDS:
        raise InputError(f"--seeds is how many to train, from 1 to {MOST_SEEDS:,}, not {seeds}.")
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs must be at least 1, not {jobs}.")


def _count_trials(grid: Mapping[str, Sequence[Any]], seeds: int) -> int:
    settings = math.prod(len(values) for values in grid.values())
    if settings * seeds > MOST_TRIALS:
        raise InputError(
            f"--seeds {seeds} for each of {settings:,} settings makes {settings * seeds:,} trials, "
            f"and {MOST_TRIALS:,} is the most. Give fewer seeds, or fewer --grid values."
        )
    return settings * seeds


def _read_launcher(text: str, registry: Registry) -> Choice:
    from sparring.config.loading import structure
    from sparring.config.parsing.nodes import Node
    from sparring.config.parsing.reader import read_text

    node = Node({"launcher": read_text(text, "--launcher")}, "--launcher")
    option, _ = structure(node, LauncherOption, registry)
    return option.launcher


def _folder_overrides(
    run_id: str | None, results_dir: str | None
) -> list[tuple[str, Mapping[str, Any]]]:
    """The two flags as overrides of the config, each under the name that its errors show."""
    overrides: list[tuple[str, Mapping[str, Any]]] = []
    if run_id is not None:
        overrides.append(("--run-id", {"checkpoint_settings.run_id": run_id}))
    if results_dir is not None:
        overrides.append(("--results-dir", {"checkpoint_settings.results_dir": results_dir}))
    return overrides


def _train(
    arguments: argparse.Namespace,
    points: Sequence[tuple["Setting", RunConfig]],
    launcher: Choice,
    most_jobs: int,
) -> "SweepResults":
    """Run the pending trials, and write the results into the sweep's folder."""
    from sparring.sweep.balance import BALANCE, measure_trials
    from sparring.sweep.folder import JOURNAL, SweepRecord
    from sparring.sweep.output import write_results
    from sparring.sweep.schedule import open_sweep, pending_trials, run_trials, sweep_place

    settings = [setting for setting, _ in points]
    configs = {setting.name: config for setting, config in points}
    _, first_config = points[0]
    folder, seeds = sweep_place(first_config, arguments.config, arguments.run_id, arguments.seeds)
    if os.path.lexists(folder / JOURNAL):
        raise InputError(f"{folder} holds a search. Give its --search, or choose another --run-id.")
    record = SweepRecord(settings=settings, seeds=seeds, metric=arguments.metric)

    with open_sweep(folder, record, configs, arguments.registry):
        trials = pending_trials(folder, record, configs)
        # What a launcher prints must stay out of the results on standard output.
        with contextlib.redirect_stdout(sys.stderr):
            run_trials(folder, record, trials, launcher, arguments.jobs, most_jobs)
            if record.metric == BALANCE:
                measure_trials(folder, record)

        return write_results(folder, record)


def _print_results(results: "SweepResults", as_json: bool) -> None:
    from sparring.sweep.output import to_json

    print(to_json(results) if as_json else _to_text(results))


def _to_text(results: "SweepResults") -> str:
    if not results.rankings:
        return "No finished trial has logged a score."
    paragraphs = []
    for trainer in results.rankings:
        paragraphs.append(f"{results.metric} of {trainer}")
        paragraphs.append(_align_columns(results.cells(trainer)))
    paragraphs.append("\n".join([results.method, *results.cautions()]))
    return "\n\n".join(paragraphs)


def _align_columns(table: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    first_figure = len(widths) - FIGURE_COLUMNS
    lines = []
    for row in table:
        cells = []
        for column, text in enumerate(row):
            pad = text.ljust if column < first_figure else text.rjust
            cells.append(pad(widths[column]))
        lines.append("  ".join(cells))
    return "\n".join(lines)
