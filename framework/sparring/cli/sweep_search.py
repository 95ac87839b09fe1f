"""`sparring sweep --search`: the flags' checks, and the search that they ask for."""

import argparse
import contextlib
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sparring.config import Choice, RunConfig, load_config
from sparring.errors import InputError
from sparring.sweep.folder import JOURNAL, RECORD, SweepRecord, read_record
from sparring.sweep.grid import MOST_SETTINGS, each_warning_once, expand_grid, load_setting
from sparring.sweep.output import write_results
from sparring.sweep.results import SweepResults
from sparring.sweep.room import refuse_too_many_jobs, trials_that_fit
from sparring.sweep.schedule import open_sweep, sweep_place
from sparring.sweep.search import Search
from sparring.sweep.space import read_space
from sparring.sweep.study import Study, require_optuna

DEFAULT_SETTINGS = 20


def search(
    arguments: argparse.Namespace, overrides: Sequence[Any], launcher: Choice
) -> SweepResults:
    """Check each end of every range, try settings, and write the results into the folder."""
    count = _checked_count(arguments)
    require_optuna()
    registry = arguments.registry

    def load(values: Mapping[str, Any]) -> RunConfig:
        return load_setting(arguments.config, overrides, values, registry, "--search")

    with each_warning_once():
        base = load_config(arguments.config, registry, overrides)
        space = read_space(arguments.search, base)
        ends = []
        for key, options in space.items():
            grid = {key: list(options)}
            ends += expand_grid(arguments.config, overrides, grid, registry, "--search")
        most_jobs = trials_that_fit(ends) if launcher.type == "local" else count
        refuse_too_many_jobs(min(arguments.jobs or 1, count), most_jobs)
        threads = max(config.torch_settings.threads or 1 for _, config in ends)

        folder, seeds = sweep_place(base, arguments.config, arguments.run_id, arguments.seeds or 1)
        record = _earlier_record(folder) or SweepRecord(settings=[], seeds=seeds, metric=None)
        configs = {setting.name: load(setting.values) for setting in record.settings}
        with open_sweep(folder, record, configs, registry, retry_failed=False):
            study = Study(folder, space, seeds, arguments.metric, prunes=not arguments.no_pruning)
            record.seeds = seeds
            with contextlib.redirect_stdout(sys.stderr):
                Search(folder, record, study, space, load, count).run(
                    launcher, arguments.jobs, most_jobs, threads
                )
            return write_results(folder, record)


def _checked_count(arguments: argparse.Namespace) -> int:
    if arguments.grid:
        raise InputError(
            "--grid and --search cannot be combined. --search takes lists of values too."
        )
    count = DEFAULT_SETTINGS if arguments.trials is None else arguments.trials
    if not 1 <= count <= MOST_SETTINGS:
        raise InputError(f"--trials must be from 1 to {MOST_SETTINGS:,}, not {count}.")
    return count


def _earlier_record(folder: Path) -> SweepRecord | None:
    if not (folder / RECORD).is_file():
        return None
    record = read_record(folder)
    if record.settings and not (folder / JOURNAL).is_file():
        raise InputError(f"{folder} holds a sweep that is no search. Choose another --run-id.")
    return record
