"""Optuna's side of a search: its stored study, and what it is told of the trials' logs."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sparring.config import RunConfig
from sparring.errors import CheckpointError, InputError
from sparring.importing import require
from sparring.report.runs import METRICS, Curve, RunLog, read_metrics
from sparring.sweep.folder import JOURNAL
from sparring.sweep.metric import choose_metric, lower_is_better
from sparring.sweep.results import final_score, ranked_trainers
from sparring.sweep.space import Space
from sparring.sweep.statistics import interquartile_mean

STUDY = "sparring"
STAGES = 10  # A trial is held against the others after each such part of its steps,
FIRST_JUDGED_STAGE = 3  # but not before this one, since a slow start says little,
FEWEST_FINISHED = 4  # and not before this many settings have finished.
RANDOM_SETTINGS = 8  # These are drawn before the sampler begins to learn from the scores.


def require_optuna() -> Any:
    """Import Optuna, or say how to install it."""
    return require("optuna", "--search", "sparring[optuna]")


class Study:
    """A study that maximises the metric, or its negative where lower is better.

    Args:
        folder: The sweep's folder, in which the study is kept.
        space: What is searched.
        seeds: The seeds of each setting.
        metric: The tag that `--metric` named, if any.
        prunes: Whether trials that lag are stopped.

    Attributes:
        metric: The tag that is compared. Unless it was named, the first finished setting decides.

    Raises:
        InputError: The stored study was for another space, other seeds or another metric.
        CheckpointError: It cannot be read.
    """

    def __init__(
        self, folder: Path, space: Space, seeds: Sequence[int], metric: str | None, prunes: bool
    ) -> None:
        self._optuna = optuna = require_optuna()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self._prunes = prunes
        self._study = self._open(folder / JOURNAL)

        stored = self._study.user_attrs
        self.metric: str | None = stored.get("metric") or metric
        searched = [f"{key}={space[key]}" for key in sorted(space)]
        asked = {"--search": searched, "seeds": list(seeds), "metric": metric or self.metric}
        for key, value in asked.items():
            if stored.get(key) not in (None, value):
                raise InputError(
                    f"{folder} holds a search with another {key}, whose scores would not compare. "
                    "Give the same as before, or choose another --run-id."
                )
        self._study.set_user_attr("--search", searched)
        self._study.set_user_attr("seeds", list(seeds))

        # With the same seed again, a resumed search would repeat its first draws.
        with warnings.catch_warnings(action="ignore"):  # Some versions call this experimental.
            self._study.sampler = optuna.samplers.TPESampler(
                n_startup_trials=RANDOM_SETTINGS,
                seed=(seeds[0] + 1000 * self.size) % 2**32,
                constant_liar=True,
            )

    @property
    def size(self) -> int:
        """How many settings have been drawn."""
        return len(self._study.get_trials(deepcopy=False))

    def ask(self) -> Any:
        """Begin one of Optuna's trials."""
        return self._study.ask()

    def unfinished_trials(self) -> list[Any]:
        """Those of Optuna's trials that have no verdict."""
        running = self._study.get_trials(False, [self._optuna.trial.TrialState.RUNNING])
        return [self._optuna.trial.Trial(self._study, each._trial_id) for each in running]

    def lags(self, trial: Any, run: Path, config: RunConfig) -> bool:
        """Report a running trial's progress, and say whether it is below the others' median."""
        if not self._prunes or not self._study.user_attrs.get("metric"):
            return False
        return self._report_stages(trial, _read_log(run), config) and trial.should_prune()

    def complete(self, trial: Any, runs: Sequence[Path], config: RunConfig) -> float | None:
        """Tell the study how a setting's finished runs did, and return their score, if any."""
        logs = [_read_log(run) for run in runs]
        if not self._study.user_attrs.get("metric"):
            self.metric = choose_metric(self.metric, logs)
            self._study.set_user_attr("metric", self.metric)

        scores = [final_score(self._curve(log)[1]) for log in logs]
        if None in scores:
            self.fail(trial)
            return None
        score = float(interquartile_mean(np.array(scores)))
        self._report_stages(trial, logs[0], config)
        self._study.tell(trial, self._signed(score))
        return score

    def prune(self, trial: Any) -> None:
        """Tell the study that a setting was given up, so that it draws fewer like it."""
        self._study.tell(trial, state=self._optuna.trial.TrialState.PRUNED)

    def fail(self, trial: Any) -> None:
        """Tell the study that a setting has no score."""
        self._study.tell(trial, state=self._optuna.trial.TrialState.FAIL)

    def _open(self, path: Path) -> Any:
        optuna = self._optuna
        # A kill may have left this behind. The sweep's own lock keeps others out.
        path.with_name(f"{path.name}.lock").unlink(missing_ok=True)
        try:
            journal = optuna.storages.journal.JournalFileBackend(str(path))
            return optuna.create_study(
                storage=optuna.storages.JournalStorage(journal),
                pruner=optuna.pruners.MedianPruner(FEWEST_FINISHED, FIRST_JUDGED_STAGE),
                study_name=STUDY,
                direction="maximize",
                load_if_exists=True,
            )
        except (ValueError, KeyError, TypeError, AssertionError) as error:
            raise CheckpointError(
                f"{path} is damaged ({type(error).__name__}: {error}). Choose another --run-id."
            ) from error

    def _curve(self, log: RunLog) -> tuple[str, Curve]:
        """The trainer that is judged, which is the first, and its values of the metric."""
        by_trainer = log.curves.get(self.metric or "", {})
        trainer = next(iter(ranked_trainers([by_trainer])), "")
        return trainer, by_trainer.get(trainer, {})

    def _report_stages(self, trial: Any, log: RunLog, config: RunConfig) -> bool:
        """Report the mean of each stage that is over. Return whether any was new."""
        trainer, curve = self._curve(log)
        settings = config.settings_for(trainer)
        if not curve or settings is None:
            return False
        steps = np.array(list(curve))
        values = np.array(list(curve.values()))
        # A summary comes a little after its step, and sums up the steps before it.
        stages = np.ceil((steps - settings.summary_freq / 2) * STAGES / settings.max_steps)
        stages_over = min(STAGES - 1, steps.max() * STAGES // settings.max_steps)

        reported = self._study.get_trials(deepcopy=False)[trial.number].intermediate_values
        new = [
            each for each in range(1, stages_over + 1) if each in stages and each not in reported
        ]
        for stage in new:
            trial.report(self._signed(float(values[stages == stage].mean())), stage)
        return bool(new)

    def _signed(self, value: float) -> float:
        return -value if lower_is_better(self.metric or "") else value


def _read_log(run: Path) -> RunLog:
    log = RunLog(run.name)
    if (run / METRICS).is_file():
        read_metrics(run / METRICS, log)
    return log
