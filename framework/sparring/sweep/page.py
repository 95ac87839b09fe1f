"""A sweep's HTML page: the ranking, the curves behind it, and what failed.

The dicts that are built here are what the template `report/sweep.html` reads.
"""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from sparring.report.curves import COLORS
from sparring.report.figures import Line, Pen, line_chart
from sparring.report.page import render
from sparring.report.runs import Curve
from sparring.sweep.balance import BALANCE
from sparring.sweep.labels import label, short_keys
from sparring.sweep.results import SettingScores, SweepResults, format_score
from sparring.sweep.statistics import bootstrap_interval, interquartile_mean
from sparring.sweep.trial import log_path

MOST_CURVES = 6  # More bands than this would hide each other.
MOST_STEPS = 100  # A band is worked out at no more steps than this.
BAND_RESAMPLES = 2000
GREY = "#94a3b8"  # For the settings that rank too low to get a curve.


def render_sweep(results: SweepResults) -> str:
    """Return the text of the page, which needs no other file."""
    rankings = []
    for number, trainer in enumerate(results.rankings):
        rankings.append(_ranking(results, trainer, number))

    failures = []
    for name in results.with_status("failed"):
        failures.append((name, results.record.outcomes[name], log_path(results.folder / name)))

    keys = list(results.record.settings[0].values)
    return render(
        "sweep.html",
        results=results,
        name=results.folder.resolve().name,
        keys=dict(zip(short_keys(keys), keys, strict=True)),
        rankings=rankings,
        failures=failures,
    )


@attrs.frozen
class _ScoreAxis:
    """The range of the small plot that each row of a ranking has. All its rows share one."""

    low: float
    high: float

    @classmethod
    def spanning(cls, rows: Sequence[SettingScores]) -> "_ScoreAxis":
        scores: list[float] = []
        for row in rows:
            scores += row.scores.values()
        return cls(min(scores, default=0.0), max(scores, default=0.0))

    def percent(self, score: float) -> float:
        """How far from the left a score is drawn."""
        if self.high > self.low:
            return round(100 * (score - self.low) / (self.high - self.low), 2)
        return 50


def _ranking(results: SweepResults, trainer: str, number: int) -> dict[str, Any]:
    """One trainer's section of the page. `number` keeps its charts apart from those of others."""
    rows = results.rankings[trainer]
    headings, *texts = results.cells(trainer)
    pens = [_pen(row, rank) for rank, row in enumerate(rows)]
    axis = _ScoreAxis.spanning(rows)

    table = []
    for row, cells, pen in zip(rows, texts, pens, strict=True):
        table.append({"cells": cells, "pen": pen, **_score_plot(row, axis)})

    best = list(zip(rows, pens, strict=True))[:MOST_CURVES]
    charted = [(row, pen) for row, pen in best if row.curves and results.metric != BALANCE]
    lines = [_iqm_line(row, pen) for row, pen in charted]
    rows_with_curves = [row for row in rows if row.curves]
    return {
        "trainer": trainer,
        "headings": headings,
        "rows": table,
        "ends": (format_score(axis.low), format_score(axis.high)),
        "lines": lines,
        "more": len(rows_with_curves) > len(lines),
        "chart": line_chart(f"sweep {number}", lines) if lines else None,
        "seeds": _seed_charts(charted, number),
    }


def _pen(row: SettingScores, rank: int) -> Pen:
    color = COLORS[rank] if rank < MOST_CURVES else GREY
    return Pen(label(row.setting.values), color)


def _score_plot(row: SettingScores, axis: _ScoreAxis) -> dict[str, Any]:
    """Where a row's seeds, its IQM and its interval lie on the axis."""
    dots = []
    for seed, score in row.scores.items():
        dots.append((f"seed {seed}: {format_score(score)}", axis.percent(score)))
    iqm = None if row.iqm is None else axis.percent(row.iqm)
    interval = None if row.interval is None else [axis.percent(end) for end in row.interval]
    return {"dots": dots, "iqm": iqm, "interval": interval}


def _iqm_line(row: SettingScores, pen: Pen) -> Line:
    """The IQM over seeds during training, with its interval as a band."""
    curves = [_to_arrays(curve) for curve in row.curves.values()]

    # Seeds log at slightly different steps. All are interpolated to those of the last to start.
    steps_by_seed = [steps for steps, _ in curves]
    steps = max(steps_by_seed, key=lambda seed_steps: seed_steps[0])
    count = min(len(steps), MOST_STEPS)
    evenly_spread = np.linspace(0, len(steps) - 1, count).round().astype(int)
    steps = steps[evenly_spread]
    values = np.stack([np.interp(steps, *curve) for curve in curves], axis=1)  # [steps, seeds]

    intervals = [bootstrap_interval(at_step, BAND_RESAMPLES) for at_step in values]
    low, high = np.array(intervals).T
    return Line(pen, steps, interquartile_mean(values), (low, high))


def _seed_charts(
    charted: Sequence[tuple[SettingScores, Pen]], number: int
) -> list[tuple[Pen, str]]:
    """For each setting, a chart with one line for each seed. All have the same vertical range."""
    if not charted:
        return []
    values: list[float] = []
    for row, _ in charted:
        for curve in row.curves.values():
            values += curve.values()
    span = (float(min(values)), float(max(values)))

    charts = []
    for index, (row, pen) in enumerate(charted):
        lines = [Line(pen, *_to_arrays(curve), faint=True) for curve in row.curves.values()]
        charts.append((pen, line_chart(f"seeds {number} {index}", lines, span=span)))
    return charts


def _to_arrays(curve: Curve) -> tuple[np.ndarray, np.ndarray]:
    """A curve's steps and its values."""
    return np.array(list(curve), float), np.array(list(curve.values()))
