"""A sweep whose settings Optuna chooses as it goes, and whose weak trials are stopped early.

One of Optuna's trials is one of our settings. Its seeds are trained one after another, and only the
first can be pruned.
"""

import contextlib
import logging
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import attrs

from sparring.config import Choice, RunConfig, dump_config
from sparring.errors import TrainerConfigError
from sparring.running.interrupts import StopRequest
from sparring.sweep.folder import CONFIG, RECORD, SweepRecord
from sparring.sweep.grid import Setting, normalized
from sparring.sweep.labels import label
from sparring.sweep.launcher import Launcher
from sparring.sweep.results import format_score
from sparring.sweep.schedule import (
    POLL_SECONDS,
    build_trial,
    describe_outcome,
    interrupt_sweep,
    write_atomically,
)
from sparring.sweep.space import Space, suggest_values
from sparring.sweep.study import Study
from sparring.sweep.trial import Trial, stop_path

logger = logging.getLogger("sparring")

JUDGE_SECONDS = 0.5  # Between two readings of the running trials' logs.


@attrs.define
class _Candidate:
    """A setting that has not been given its verdict."""

    optuna_trial: Any
    setting: Setting
    config: RunConfig
    trial: Trial | None = None  # The seed that is being trained.
    started_at: float = 0.0


class Search:
    """Tries settings until the study has `count` of them. Hold the folder's lock meanwhile.

    Args:
        folder: The sweep's folder.
        record: Its record, which takes the new settings and their outcomes.
        study: Optuna's side of the search.
        space: What the settings are drawn from.
        load: Gives the config for some values by dotted key.
        count: How many settings to try, with those of earlier commands.
    """

    def __init__(
        self,
        folder: Path,
        record: SweepRecord,
        study: Study,
        space: Space,
        load: Callable[[Mapping[str, Any]], RunConfig],
        count: int,
    ) -> None:
        self._folder = folder
        self._record = record
        self._study = study
        self._space = space
        self._load = load
        self._count = count
        self._running: list[_Candidate] = []
        self._waiting = self._take_up_unfinished()

    def run(self, launcher_type: Choice, jobs: int | None, most_jobs: int, threads: int) -> None:
        """Train what is left, with arguments as for `run_trials`. Each trial takes `threads`.

        Raises:
            SweepInterrupted: A signal came before all had ended.
        """
        if not self._has_more():
            logger.info("%s has its %d settings already.", self._folder, self._study.size)
            return
        launcher: Launcher = launcher_type.build()
        with StopRequest() as stop, contextlib.closing(launcher):
            jobs = min(most_jobs, jobs or max(1, launcher.cores // threads))
            message = "Searching %d settings, %d at a time. Their logs are in %s."
            logger.info(message, self._count, jobs, self._folder)

            judged_at = 0.0
            while (self._running or self._has_more()) and not stop.signal_number:
                while self._has_more() and len(self._running) < jobs:
                    if candidate := self._waiting.pop(0) if self._waiting else self._ask():
                        self._go_on(candidate, launcher)

                time.sleep(POLL_SECONDS)
                for trial, error in launcher.poll():
                    self._take_outcome(trial, error, launcher)
                if time.monotonic() - judged_at > JUDGE_SECONDS:
                    judged_at = time.monotonic()
                    self._prune_laggards()

            if self._running or self._has_more():
                interrupt_sweep(stop.signal_number, self._folder)

    def _has_more(self) -> bool:
        return bool(self._waiting) or self._study.size < self._count

    def _take_up_unfinished(self) -> list[_Candidate]:
        """The settings that were running when an earlier command ended."""
        settings = {setting.name: setting for setting in self._record.settings}
        candidates = []
        for optuna_trial in self._study.unfinished_trials():
            setting = settings.get(_setting_name(optuna_trial))
            if setting is None:  # That command ended between asking and writing down.
                self._study.fail(optuna_trial)
            else:
                candidates.append(_Candidate(optuna_trial, setting, self._load(setting.values)))
        return candidates

    def _ask(self) -> _Candidate | None:
        """A new setting, or None if the values that were drawn do not go together."""
        optuna_trial = self._study.ask()
        as_typed = suggest_values(optuna_trial, self._space)
        setting = Setting(_setting_name(optuna_trial), normalized(as_typed))
        try:
            config = self._load(as_typed)
        except TrainerConfigError as error:
            logger.warning("%s is not trained. %s", label(setting.values), error)
            self._study.prune(optuna_trial)
            return None

        self._record.settings.append(setting)
        write_atomically(self._folder / setting.name / CONFIG, dump_config(config))
        self._write_record()
        return _Candidate(optuna_trial, setting, config)

    def _go_on(self, candidate: _Candidate, launcher: Launcher) -> None:
        """Start the setting's next seed, or give its verdict."""
        setting = candidate.setting
        if setting.name in self._record.pruned:
            self._study.prune(candidate.optuna_trial)
            self._announce(setting, "was pruned")
            return

        names = {seed: f"{setting.name}/seed-{seed}" for seed in self._record.seeds}
        for seed, name in names.items():
            if name not in self._record.outcomes:
                candidate.trial = build_trial(self._folder, name, setting, seed, candidate.config)
                candidate.started_at = time.monotonic()
                launcher.start(candidate.trial)
                self._running.append(candidate)
                return

        runs = [self._folder / name for name in names.values()]
        score = self._study.complete(candidate.optuna_trial, runs, candidate.config)
        self._record.metric = self._study.metric
        self._write_record()
        self._announce(setting, f"scored {format_score(score)}")

    def _take_outcome(self, trial: Trial, error: str | None, launcher: Launcher) -> None:
        (candidate,) = [each for each in self._running if each.trial == trial]
        self._running.remove(candidate)
        if candidate.setting.name in self._record.pruned:
            self._go_on(candidate, launcher)
            return

        self._record.outcomes[trial.name] = error
        self._write_record()
        if error is None:
            self._go_on(candidate, launcher)
            return
        self._study.fail(candidate.optuna_trial)
        seconds = time.monotonic() - candidate.started_at
        self._announce(
            candidate.setting, describe_outcome(self._folder / trial.name, error, seconds)
        )

    def _prune_laggards(self) -> None:
        for candidate in self._running:
            name = f"{candidate.setting.name}/seed-{self._record.seeds[0]}"
            is_past_that = name in self._record.outcomes
            if is_past_that or candidate.setting.name in self._record.pruned:
                continue
            if self._study.lags(candidate.optuna_trial, self._folder / name, candidate.config):
                self._record.pruned.append(candidate.setting.name)
                self._write_record()
                stop_path(self._folder / name).touch()

    def _announce(self, setting: Setting, verdict: str) -> None:
        done = self._study.size - len(self._study.unfinished_trials())
        described = f"{setting.name} ({label(setting.values)})"
        logger.info("[%d/%d] %s %s", done, self._count, described, verdict)

    def _write_record(self) -> None:
        write_atomically(self._folder / RECORD, self._record.to_json())


def _setting_name(optuna_trial: Any) -> str:
    return f"setting-{optuna_trial.number}"
