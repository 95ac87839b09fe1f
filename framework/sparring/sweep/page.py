"""A sweep's HTML page: the ranking, the curves behind it, and what failed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sparring.report.charts import COLORS
from sparring.report.figures import Line, Pen, line_chart
from sparring.report.page import render
from sparring.sweep.grid import label, short_keys
from sparring.sweep.results import Results, Row, figure
from sparring.sweep.statistics import bootstrap_interval, interquartile_mean
from sparring.sweep.trial import log_path

MOST_CURVES = 6  # More bands than this hide each other.
MOST_STEPS = 100
BAND_RESAMPLES = 2000


def render_sweep(results: Results) -> str:
    keys = list(results.record.settings[0].values)
    return render(
        "sweep.html",
        results=results,
        name=results.folder.resolve().name,
        keys=dict(zip(short_keys(keys), keys, strict=True)),
        rankings=[
            _ranking(results, trainer, number) for number, trainer in enumerate(results.rankings)
        ],
        failures=[
            (name, results.record.outcomes[name], log_path(results.folder / name))
            for name in results.with_status("failed")
        ],
    )


def _ranking(results: Results, trainer: str, number: int) -> dict[str, Any]:
    rows = results.rankings[trainer]
    ((headings, *cells)) = results.cells(trainer)
    pens = [
        Pen(label(row.setting.values), COLORS[place] if place < MOST_CURVES else "#94a3b8")
        for place, row in enumerate(rows)
    ]
    scores = [score for row in rows for score in row.scores.values()] or [0.0]
    low = min(scores)
    high = max(scores)

    def place(value: float) -> float:
        """In percent of the strip that all rows share."""
        return round(100 * (value - low) / (high - low), 2) if high > low else 50

    shown = [(row, pen) for row, pen in zip(rows[:MOST_CURVES], pens, strict=False) if row.curves]
    lines = [_middle_line(row, pen) for row, pen in shown]
    seeds = [
        [Line(pen, *_columns(curve), faint=True) for curve in row.curves.values()]
        for row, pen in shown
    ]
    values = np.concatenate([line.values for own in seeds for line in own] or [np.zeros(1)])
    span = (float(values.min()), float(values.max()))
    return {
        "trainer": trainer,
        "headings": headings,
        "rows": [
            {
                "cells": own,
                "pen": pen,
                "dots": [
                    (f"seed {seed}: {figure(score)}", place(score))
                    for seed, score in row.scores.items()
                ],
                "iqm": None if row.iqm is None else place(row.iqm),
                "interval": row.interval and list(map(place, row.interval)),
            }
            for row, own, pen in zip(rows, cells, pens, strict=True)
        ],
        "ends": (figure(low), figure(high)),
        "lines": lines,
        "more": sum(bool(row.curves) for row in rows) > len(lines),
        "chart": lines and line_chart(f"sweep {number}", lines),
        "seeds": [
            (own[0].pen, line_chart(f"seeds {number} {index}", own, span=span))
            for index, own in enumerate(seeds)
        ],
    }


def _columns(curve: dict[int, float]) -> tuple[np.ndarray, np.ndarray]:
    return np.array(list(curve), float), np.array(list(curve.values()))


def _middle_line(row: Row, pen: Pen) -> Line:
    """Seeds log at slightly different steps, so each is interpolated to those of the one that starts last."""
    curves: Sequence[tuple[np.ndarray, np.ndarray]] = [
        _columns(curve) for curve in row.curves.values()
    ]
    steps = max((own for own, _ in curves), key=lambda own: own[0])
    steps = steps[np.linspace(0, len(steps) - 1, min(len(steps), MOST_STEPS)).round().astype(int)]
    values = np.stack([np.interp(steps, *curve) for curve in curves], axis=1)  # [steps, seeds]
    low, high = np.array([bootstrap_interval(at_step, BAND_RESAMPLES) for at_step in values]).T
    return Line(pen, steps, interquartile_mean(values), (low, high))
