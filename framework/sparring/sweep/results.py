"""From the trials' logs to a ranking of the settings."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from sparring.report.runs import METRICS, Curve, RunLog, read_metrics
from sparring.sweep.balance import BALANCE, METHOD, add_balance
from sparring.sweep.folder import JOURNAL, SweepRecord
from sparring.sweep.grid import Setting
from sparring.sweep.labels import format_value, short_keys
from sparring.sweep.metric import choose_metric, lower_is_better
from sparring.sweep.statistics import bootstrap_interval, interquartile_mean

VERSION = 1  # Of the format that `SweepResults.to_plain` gives.
LAST_SHARE = 0.1  # A trial's score is its mean over this last share of its steps.
# With fewer seeds than this, the interval is far too narrow. See benchmarks/sweep_interval.py.
FEW_SEEDS = 5


@attrs.frozen
class SettingScores:
    """How one trainer did in one setting's finished trials.

    Attributes:
        setting: The setting.
        curves: The metric's finite values by step, for each seed that has a score.
        scores: The score of each seed that has one.
        iqm: The scores' interquartile mean, or None if there are none.
        interval: The 95% bootstrap interval of `iqm`, or None with fewer than two scores.
    """

    setting: Setting
    curves: Mapping[int, Curve]
    scores: Mapping[int, float]
    iqm: float | None
    interval: tuple[float, float] | None


@attrs.frozen
class SweepResults:
    """What the terminal's table, results.json and the HTML page are made from.

    Attributes:
        folder: The sweep's folder.
        record: Its record.
        metric: The tag that is compared, or None if no finished trial has logged a fitting one.
        rankings: For each trainer, the settings with the best first.
    """

    folder: Path
    record: SweepRecord
    metric: str | None
    rankings: Mapping[str, Sequence[SettingScores]]

    @property
    def method(self) -> str:
        """A caption that says how the figures come about."""
        order = "Lowest" if lower_is_better(self.metric or "") else "Highest"
        score = f"A trial's score is its mean over the last {LAST_SHARE:.0%} of its steps."
        return (
            f"{METHOD if self.metric == BALANCE else score}\n"
            f"IQM is the interquartile mean over seeds, with its bootstrap interval. {order} first."
        )

    def with_status(self, status: str) -> list[str]:
        """The names of the trials that are "finished", "unfinished", "failed" or "pruned"."""
        names = [name for name, _, _ in self.record.trials()]
        return [name for name in names if self.record.status(self.folder, name) == status]

    def cautions(self) -> list[str]:
        """Sentences that say why the ranking may mislead, if it may."""
        seed_counts = []
        for ranking in self.rankings.values():
            seed_counts += [len(row.scores) for row in ranking]

        cautions = []
        if any(count < len(self.record.seeds) for count in seed_counts):
            cautions.append(
                "Trials that failed, are unfinished or lack the metric are left out, "
                "which may flatter a row."
            )
        if any(1 < count < FEW_SEEDS for count in seed_counts):
            cautions.append(
                f"With fewer than {FEW_SEEDS} seeds, the intervals come out too narrow."
            )
        if self.record.pruned:
            count = f"{len(self.record.pruned)} of {len(self.record.settings)}"
            cautions.append(f"{count} settings lagged, were pruned, and are left out.")
        if (self.folder / JOURNAL).is_file():
            cautions.append(
                "The best of a search owes some of its score to luck. Confirm it on other seeds."
            )
        return cautions

    def cells(self, trainer: str) -> list[list[str]]:
        """A trainer's ranking as rows of text, with the headings first."""
        keys = list(self.record.settings[0].values)
        key_headings = short_keys(keys) if keys else ["Setting"]
        table = [[*key_headings, "IQM", "95% interval", "Seeds"]]
        for row in self.rankings[trainer]:
            if keys:
                values = [format_value(row.setting.values[key]) for key in keys]
            else:
                values = [row.setting.name]
            seeds = f"{len(row.scores)} of {len(self.record.seeds)}"
            table.append([*values, format_score(row.iqm), _format_interval(row.interval), seeds])
        return table

    def to_plain(self) -> dict[str, Any]:
        """The contents of results.json."""
        settings = []
        for trainer, ranking in self.rankings.items():
            settings += [_plain_scores(trainer, row) for row in ranking]

        trials = []
        for name, setting, seed in self.record.trials():
            trial = {
                "run": str(self.folder / name),
                "setting": setting.name,
                "seed": seed,
                "status": self.record.status(self.folder, name),
                "error": self.record.outcomes.get(name),
            }
            trials.append(trial)
        return {"version": VERSION, "metric": self.metric, "settings": settings, "trials": trials}


def read_results(folder: Path, record: SweepRecord) -> SweepResults:
    """Read the logs of the finished trials, and rank the settings for each trainer.

    Raises:
        InputError: No trial has logged the metric that the record names.
    """
    logs = _read_logs(folder, record)
    metric = choose_metric(record.metric, list(logs.values()))
    if metric is None:
        return SweepResults(folder, record, metric, rankings={})

    # By a trial's setting name and seed, and then by trainer.
    curves = {trial: log.curves.get(metric, {}) for trial, log in logs.items()}
    rankings = {}
    for trainer in ranked_trainers(curves.values()):
        rows = []
        for setting in record.settings:
            if setting.name in record.pruned:
                continue
            by_seed = {}
            for seed in record.seeds:
                by_trainer = curves.get((setting.name, seed), {})
                by_seed[seed] = by_trainer.get(trainer, {})
            rows.append(_score_setting(setting, by_seed))
        rankings[trainer] = _best_first(rows, metric)
    return SweepResults(folder, record, metric, rankings)


def format_score(value: float | None) -> str:
    """Four significant digits, or a whole number where that avoids an exponent."""
    if value is None:
        return "-"
    if 1e4 <= abs(value) < 1e12:
        return f"{value:z,.0f}"
    return f"{value:z.4g}"


def _read_logs(folder: Path, record: SweepRecord) -> dict[tuple[str, int], RunLog]:
    """The log of each finished trial, by its setting's name and its seed."""
    logs = {}
    for name, setting, seed in record.trials():
        if record.status(folder, name) == "finished":
            log = RunLog(name)
            read_metrics(folder / name / METRICS, log)
            if record.metric == BALANCE:
                add_balance(folder / name, log)
            logs[setting.name, seed] = log
    return logs


def ranked_trainers(trials: Iterable[Mapping[str, Curve]]) -> list[str]:
    """The trainers that have a curve in some trial. An exploiter only serves another trainer."""
    names = []
    for by_trainer in trials:
        names += [name for name in by_trainer if "-exploiter-" not in name]
    return list(dict.fromkeys(names))


def _score_setting(setting: Setting, by_seed: Mapping[int, Curve]) -> SettingScores:
    curves = {}
    scores = {}
    for seed, curve in by_seed.items():
        score = final_score(curve)
        if score is not None:
            scores[seed] = score
            curves[seed] = {step: curve[step] for step in sorted(curve) if np.isfinite(curve[step])}

    values = np.array(list(scores.values()))
    iqm = float(interquartile_mean(values)) if scores else None
    interval = bootstrap_interval(values) if len(scores) > 1 else None
    return SettingScores(setting, curves, scores, iqm, interval)


def final_score(curve: Curve) -> float | None:
    """The mean over the curve's last steps, or None if there are none or one is not finite."""
    start = (1 - LAST_SHARE) * max(curve, default=0)
    last_values = [value for step, value in curve.items() if step > start]
    if not last_values or not np.isfinite(last_values).all():
        return None
    return float(np.mean(last_values))


def _best_first(rows: Sequence[SettingScores], metric: str) -> list[SettingScores]:
    """Settings without a score come last."""
    sign = 1 if lower_is_better(metric) else -1
    return sorted(rows, key=lambda row: np.inf if row.iqm is None else sign * row.iqm)


def _format_interval(interval: tuple[float, float] | None) -> str:
    if interval is None:
        return format_score(None)
    low, high = interval
    return f"{format_score(low)} to {format_score(high)}"


def _plain_scores(trainer: str, row: SettingScores) -> dict[str, Any]:
    low, high = row.interval or (None, None)
    return {
        "name": row.setting.name,
        "values": row.setting.values,
        "trainer": trainer,
        "iqm": row.iqm,
        "low": low,
        "high": high,
        "scores": {str(seed): score for seed, score in row.scores.items()},
    }
