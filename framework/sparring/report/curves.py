"""From a run's log and its standings to the lines that the charts draw."""

import functools
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from sparring.report.figures import Line, Pen
from sparring.report.runs import RunLog

if TYPE_CHECKING:
    from sparring.selfplay import Measurement, Rating, Standings, Table

COLORS = (
    "#2563eb",
    "#ea580c",
    "#0d9488",
    "#c026d3",
    "#ca8a04",
    "#64748b",
    "#dc2626",
    "#0ea5e9",
    "#65a30d",
    "#78350f",
)

ELO = "Self-play/ELO"
RATING = "Self-play/Rating"
RATING_LOW = "Self-play/Rating Low"
RATING_HIGH = "Self-play/Rating High"
EXPLOITABILITY = "Self-play/Exploitability"
SECONDS = "Time/Seconds"
# An anchor's name follows each of these.
SCORE = "Self-play/Score vs "
MARGIN = "Self-play/Margin vs "
TIMES_PAR = "Self-play/Times Par vs "

LinesByTag: TypeAlias = dict[str, list[Line]]


class Pens:
    """Hands out a pen for each run, and one more for each trainer of a run that has several."""

    def __init__(self, runs: Sequence[RunLog]) -> None:
        self._several_runs = len(runs) > 1
        self._pens: dict[str, Pen] = {}  # By label.
        for run in runs:  # The runs get the first colours.
            self.of(run)

    def of(self, run: RunLog, trainer: str | None = None) -> Pen:
        """The pen of a run or of one of its trainers, which is the same at every call."""
        label = run.name
        if trainer is not None and len(run.steps) > 1:
            label = f"{run.name}: {trainer}" if self._several_runs else trainer

        if label not in self._pens:
            # When the colours run out they are used again, with dashes in every other round.
            cycle, index = divmod(len(self._pens), len(COLORS))
            self._pens[label] = Pen(label, COLORS[index], dashed=cycle % 2 == 1)
        return self._pens[label]


def lines_of(run: RunLog, pens: Pens) -> LinesByTag:
    """The run's lines, for each tag that gets a chart.

    What self-play measured comes from the standings, which have every measurement, unless the log
    has newer ones.
    """
    lines = {tag: _logged_lines(run, tag, pens) for tag in run.curves}
    for tag in (SECONDS, RATING_LOW, RATING_HIGH):
        lines.pop(tag, None)

    if run.standings is not None:
        if not run.ahead_of_standings:
            # The measured tags go first, so that the anchors keep their order.
            measured = _measured_lines(run.standings, pens.of(run))
            others = {tag: found for tag, found in lines.items() if tag not in measured}
            lines = measured | others
        if not stakes_vary(run.standings):
            # The margins would only repeat the scores.
            lines = {tag: found for tag, found in lines.items() if not tag.startswith(MARGIN)}

    return {tag: found for tag, found in lines.items() if found}


def stakes_vary(standings: "Standings") -> bool:
    """Whether some games were won by more than others, as in poker."""
    for _, _, tally in standings.table:
        # With a fixed stake s, the margins sum to s * lead, and their squares to s**2 * decided.
        lead = tally.wins - tally.losses
        decided = tally.wins + tally.losses
        if not np.isclose(tally.squared_margins * lead**2, tally.margins**2 * decided):
            return True
    return False


def _logged_lines(run: RunLog, tag: str, pens: Pens) -> list[Line]:
    """A line for each trainer that logged a finite value under `tag`."""
    lines = []
    for trainer, curve in run.curves[tag].items():
        steps = sorted(curve)
        values = np.array([curve[step] for step in steps])
        if not np.isfinite(values).any():
            continue
        band = None
        if tag == RATING:
            low = _logged_values(run, RATING_LOW, trainer, steps)
            high = _logged_values(run, RATING_HIGH, trainer, steps)
            band = (low, high)
        lines.append(Line(pens.of(run, trainer), np.array(steps, float), values, band))
    return lines


def _logged_values(run: RunLog, tag: str, trainer: str, steps: Sequence[int]) -> np.ndarray:
    """The value at each step, or NaN where none was logged."""
    curve = run.curves.get(tag, {}).get(trainer, {})
    return np.array([curve.get(step, np.nan) for step in steps])


def _measured_lines(standings: "Standings", pen: Pen) -> LinesByTag:
    ratings = standings.ratings() if standings.table.players else {}
    rows_by_tag: dict[str, list[tuple[float, ...]]] = {}
    for measurement in standings.history:
        values = _measured_values(measurement, ratings.get(measurement.name), standings.table)
        for tag, numbers in values.items():
            rows_by_tag.setdefault(tag, []).append((measurement.steps, *numbers))

    lines = {}
    for tag, rows in rows_by_tag.items():
        steps, middle, *ends = np.array(rows, float).T
        band = (ends[0], ends[1]) if ends else None
        lines[tag] = [Line(pen, steps, middle, band)]
    return lines


def _measured_values(
    measurement: "Measurement", rating: "Rating | None", table: "Table"
) -> dict[str, tuple[float, ...]]:
    """For each tag, its value and then the two ends of its interval, if it has one."""
    values: dict[str, tuple[float, ...]] = {}
    if rating is not None:
        values[RATING] = (rating.elo, rating.low, rating.high)
    if measurement.exploitability is not None:
        values[EXPLOITABILITY] = (measurement.exploitability,)
    for anchor in measurement.anchors:
        tally = table[measurement.name, anchor]
        if tally.games:
            values[SCORE + anchor] = (tally.score, *tally.interval())
            values[MARGIN + anchor] = (tally.margin,)
    for anchor, by_team in measurement.placings.items():
        total = functools.reduce(operator.add, by_team.values())
        shares = (total.win_share, *total.interval())
        values[TIMES_PAR + anchor] = tuple(share * len(by_team) for share in shares)
    return values
