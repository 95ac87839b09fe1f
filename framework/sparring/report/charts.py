"""Which curves the page shows, in what order, and what it says about each."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import attrs
import numpy as np

from sparring.report.figures import Line, Pen, line_chart
from sparring.report.runs import RunLog

if TYPE_CHECKING:
    from sparring.selfplay import Standings, Tally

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
RATING = "Self-play/Rating"
EXPLOITABILITY = "Self-play/Exploitability"
ELO = "Self-play/ELO"
SCORE = "Self-play/Score vs "
MARGIN = "Self-play/Margin vs "
# By the start of a tag, in the page's order. These say how strong the agent is; all other tags are learning curves.
STRENGTH = {
    RATING: "Elo points above {anchor}, fitted to all measured games. The band is the 95% interval.",
    SCORE: "The share of the points, from all seats. A draw is half a win. The band is the 95% interval.",
    EXPLOITABILITY: "What a perfect opponent would gain from the agent's mistakes. 0 is an equilibrium.",
    MARGIN: "The agent's return less the opponent's. Where stakes vary, this counts for more than the score.",
}
CAPTIONS = {
    **STRENGTH,
    ELO: "The running rating from training games. It can climb while the agent goes in circles.",
}
LEARNING = (
    "Environment/Cumulative",
    "Environment/Group",
    "Evaluation/",
    "Environment/",
    "Policy/Entropy",
    "Losses/",
)
SCHEDULES = ("Policy/Learning Rate", "Policy/Beta", "Policy/Epsilon", "Time/")


@attrs.frozen
class Chart:
    tag: str
    caption: str
    lines: list[Line]
    svg: str

    @property
    def title(self) -> str:
        return (
            "Training Elo"
            if self.tag == ELO
            else re.sub("^(Self-play|Environment|Policy|Time)/|^Losses/(?=.*Loss)", "", self.tag)
        )


class Pens:
    """One for each run, and one more for each trainer of a run that has several."""

    def __init__(self, runs: Sequence[RunLog]) -> None:
        self._several_runs = len(runs) > 1
        self._pens: dict[str, Pen] = {}
        for run in runs:
            self.of(run)

    def of(self, run: RunLog, trainer: str | None = None) -> Pen:
        label = run.name
        count = len(self._pens)
        if trainer is not None and len(run.steps) > 1:
            label = f"{run.name}: {trainer}" if self._several_runs else trainer
        return self._pens.setdefault(
            label, Pen(label, COLORS[count % len(COLORS)], count // len(COLORS) % 2 == 1)
        )


def lines_of(run: RunLog, pens: Pens) -> dict[str, list[Line]]:
    """By tag. Measurements come from the standings, which have every one, unless the log has newer ones."""
    lines = {tag: list(_logged(run, tag, pens)) for tag in run.curves}
    for tag in ("Time/Seconds", f"{RATING} Low", f"{RATING} High"):
        lines.pop(tag, None)
    if run.standings is not None and not run.ahead_of_standings:
        measured = {tag: [line] for tag, line in _measured(run.standings, pens.of(run))}
        lines = measured | lines | measured  # Their order of anchors, and their values.
    if run.standings is not None and not stakes_vary(run.standings):
        lines = {
            tag: found for tag, found in lines.items() if not tag.startswith(MARGIN)
        }  # They repeat the scores.
    return {tag: found for tag, found in lines.items() if found}


def stakes_vary(standings: "Standings") -> bool:
    """If every game is won or lost by the same amount, the margins follow from the wins and losses."""
    return any(
        not np.isclose(
            t.squared_margins * (t.wins - t.losses) ** 2, t.margins**2 * (t.wins + t.losses)
        )
        for _, _, t in standings.table
    )


def _logged(run: RunLog, tag: str, pens: Pens) -> Iterator[Line]:
    for trainer, curve in run.curves[tag].items():
        steps = sorted(curve)
        values = np.array([curve[step] for step in steps])
        band = None
        if tag == RATING:
            ends = (
                run.curves.get(f"{RATING} {end}", {}).get(trainer, {}) for end in ("Low", "High")
            )
            low, high = (np.array([end.get(step, np.nan) for step in steps]) for end in ends)
            band = low, high
        if np.isfinite(values).any():
            yield Line(pens.of(run, trainer), np.array(steps, float), values, band)


def _measured(standings: "Standings", pen: Pen) -> Iterator[tuple[str, Line]]:
    ratings = standings.ratings() if standings.table.players else {}
    points: dict[str, list[tuple[float, ...]]] = {}  # By tag: steps, the value, and any interval.
    for entry in standings.history:
        values: dict[str, tuple[float, ...]] = {}
        if entry.name in ratings:
            values[RATING] = attrs.astuple(ratings[entry.name])
        if entry.exploitability is not None:
            values[EXPLOITABILITY] = (entry.exploitability,)
        for anchor in entry.anchors:
            tally: Tally = standings.table[entry.name, anchor]
            if tally.games:
                values |= {
                    SCORE + anchor: (tally.score, *tally.interval()),
                    MARGIN + anchor: (tally.margin,),
                }
        for tag, numbers in values.items():
            points.setdefault(tag, []).append((entry.steps, *numbers))
    for tag, rows in points.items():
        steps, middle, *band = np.array(rows, float).T
        yield tag, Line(pen, steps, middle, (band[0], band[1]) if band else None)


def charts_of(
    runs: Sequence[RunLog], lines: Sequence[dict[str, list[Line]]]
) -> dict[str, list[Chart]]:
    """The runs overlaid, in the sections "strength", "learning" and "schedules"."""
    anchors = list(dict.fromkeys(run.standings.anchor for run in runs if run.standings))
    anchor = anchors[0] if len(anchors) == 1 else "each run's own anchor"
    order = (*CAPTIONS, *LEARNING)

    def place(tag: str) -> int:
        return next(
            (index for index, start in enumerate(order) if tag.startswith(start)), len(order)
        )

    sections: dict[str, list[Chart]] = {"strength": [], "learning": [], "schedules": []}
    for number, tag in enumerate(
        sorted(dict.fromkeys(tag for own in lines for tag in own), key=place)
    ):
        overlaid = [line for own in lines for line in own.get(tag, ())]
        caption = next(
            (
                text.format(anchor=anchor)
                for start, text in CAPTIONS.items()
                if tag.startswith(start)
            ),
            "",
        )
        level = (
            0.5
            if tag.startswith(SCORE)
            else 0
            if tag.startswith((RATING, EXPLOITABILITY, MARGIN))
            else None
        )
        svg = line_chart(f"curve {number}", overlaid, share=tag.startswith(SCORE), level=level)
        section = (
            "strength"
            if tag.startswith(tuple(STRENGTH))
            else "schedules"
            if tag.startswith(SCHEDULES)
            else "learning"
        )
        sections[section].append(Chart(tag, caption, overlaid, svg))
    return sections
