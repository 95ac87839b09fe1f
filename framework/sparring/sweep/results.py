"""From the trials' logs to a ranking of the settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from sparring.config.parsing.nodes import suggest
from sparring.errors import InputError
from sparring.report.runs import METRICS, Curve, RunLog, read_metrics
from sparring.sweep.folder import Record
from sparring.sweep.grid import Setting, short_keys, text_of
from sparring.sweep.statistics import bootstrap_interval, interquartile_mean

VERSION = 1  # Of `Results.to_plain`.
LAST_SHARE = 0.1  # Of a trial's steps, over which its score is averaged.
FEW_SEEDS = 5  # With fewer, the interval is far too narrow. See benchmarks/sweep_interval.py.
GROUP_REWARD = "Environment/Group Cumulative Reward"
# By the start of a tag. In self-play, the reward says little: the opponent improves too.
DEFAULT_METRICS = (
    "Self-play/Exploitability",
    "Self-play/Rating",
    "Evaluation/Mean Reward",
    GROUP_REWARD,
    "Environment/Cumulative Reward",
    "Evaluation/",
    "Losses/",
)


@attrs.frozen
class Row:
    """One setting's finished trials."""

    setting: Setting
    curves: Mapping[int, Curve]  # By seed, with finite values only.
    scores: Mapping[int, float]
    iqm: float | None
    interval: tuple[float, float] | None  # None with fewer than two scores.


@attrs.frozen
class Results:
    folder: Path
    record: Record
    metric: str | None  # None if no finished trial has logged one.
    rankings: Mapping[str, Sequence[Row]]  # By trainer, best first.

    @property
    def method(self) -> str:
        order = "Lowest" if _lower_is_better(self.metric or "") else "Highest"
        return (
            f"A trial's score is its mean over the last {LAST_SHARE:.0%} of its steps.\n"
            f"IQM is the interquartile mean over seeds, with its bootstrap interval. {order} first."
        )

    def with_status(self, status: str) -> list[str]:
        return [
            name
            for name, _, _ in self.record.trials()
            if self.record.status(self.folder, name) == status
        ]

    def cautions(self) -> list[str]:
        counts = [len(row.scores) for rows in self.rankings.values() for row in rows]
        found = []
        if counts and min(counts) < len(self.record.seeds):
            found.append(
                "Trials that failed, are unfinished or lack the metric are left out, which may flatter a row."
            )
        if any(1 < count < FEW_SEEDS for count in counts):
            found.append(f"With fewer than {FEW_SEEDS} seeds, the intervals come out too narrow.")
        return found

    def cells(self, trainer: str) -> list[list[str]]:
        """The table as text, headings first."""
        keys = list(self.record.settings[0].values)
        table = [[*(short_keys(keys) or ["Setting"]), "IQM", "95% interval", "Seeds"]]
        for row in self.rankings[trainer]:
            values = [text_of(row.setting.values[key]) for key in keys] or [row.setting.name]
            figures = [figure(row.iqm), " to ".join(map(figure, row.interval or [None]))]
            table.append([*values, *figures, f"{len(row.scores)} of {len(self.record.seeds)}"])
        return table

    def to_plain(self) -> dict[str, Any]:
        settings = [
            {
                "name": row.setting.name,
                "values": row.setting.values,
                "trainer": trainer,
                "iqm": row.iqm,
                "low": row.interval and row.interval[0],
                "high": row.interval and row.interval[1],
                "scores": {str(seed): score for seed, score in row.scores.items()},
            }
            for trainer, rows in self.rankings.items()
            for row in rows
        ]
        trials = [
            {
                "run": str(self.folder / name),
                "setting": setting.name,
                "seed": seed,
                "status": self.record.status(self.folder, name),
                "error": self.record.outcomes.get(name),
            }
            for name, setting, seed in self.record.trials()
        ]
        return {"version": VERSION, "metric": self.metric, "settings": settings, "trials": trials}


def figure(value: float | None) -> str:
    return (
        "-" if value is None else f"{value:z,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:z.4g}"
    )


def read_results(folder: Path, record: Record) -> Results:
    logs: dict[tuple[str, int], RunLog] = {}
    for name, setting, seed in record.trials():
        if record.status(folder, name) == "finished":
            read_metrics(
                folder / name / METRICS, logs.setdefault((setting.name, seed), RunLog(name))
            )
    metric = _pick_metric(record.metric, list(logs.values()))
    curves = {key: log.curves.get(metric or "", {}) for key, log in logs.items()}
    trainers = dict.fromkeys(
        name for own in curves.values() for name in own if "-exploiter-" not in name
    )
    rankings = {}
    sign = 1 if _lower_is_better(metric or "") else -1
    for trainer in trainers:
        rows = [
            _row(
                setting,
                {
                    seed: curves.get((setting.name, seed), {}).get(trainer, {})
                    for seed in record.seeds
                },
            )
            for setting in record.settings
        ]
        rankings[trainer] = sorted(
            rows, key=lambda row: np.inf if row.iqm is None else sign * row.iqm
        )
    return Results(folder, record, metric, rankings)


def _pick_metric(wanted: str | None, logs: Sequence[RunLog]) -> str | None:
    tags = sorted({tag for log in logs for tag in log.curves})
    if wanted is not None and tags and wanted not in tags:
        raise InputError(
            f"--metric: no trial has logged {wanted!r}.{suggest(wanted, tags)} The trials are kept, so the same "
            f"command with one of these costs no training: {', '.join(tags)}."
        )
    if not any(
        any(curve.values()) for log in logs for curve in log.curves.get(GROUP_REWARD, {}).values()
    ):
        tags = [
            tag for tag in tags if tag != GROUP_REWARD
        ]  # Many envs have groups and pay only their members.
    tags.sort(
        key=_lower_is_better
    )  # Of a trainer's own evaluation, a score says more than its loss.
    usual = [tag for start in DEFAULT_METRICS for tag in tags if tag.startswith(start)]
    shared = [
        tag
        for tag in usual
        if all(tag in log.curves for log in logs) and not tag.startswith("Losses/")
    ]
    return wanted or next(iter(shared + usual), None)


def _lower_is_better(tag: str) -> bool:
    return "loss" in tag.lower() or "exploitability" in tag.lower()


def _row(setting: Setting, logged: Mapping[int, Curve]) -> Row:
    curves = {}
    scores = {}
    for seed, curve in logged.items():
        start = (1 - LAST_SHARE) * max(curve, default=0)
        last = [value for step, value in curve.items() if step > start]
        if last and np.isfinite(last).all():
            curves[seed] = {
                step: value for step, value in sorted(curve.items()) if np.isfinite(value)
            }
            scores[seed] = float(np.mean(last))
    values = np.array(list(scores.values()))
    iqm = float(interquartile_mean(values)) if scores else None
    return Row(
        setting, curves, scores, iqm, bootstrap_interval(values) if len(scores) > 1 else None
    )
