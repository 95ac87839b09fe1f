"""The section "Who beats whom": the games of a self-play run's newest measurement."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import attrs
import numpy as np

from sparring.report.curves import stakes_vary
from sparring.report.figures import heat_map, short_number

if TYPE_CHECKING:
    from sparring.selfplay import Measurement, Standings, Tally
    from sparring.selfplay.measuring.placings import Placings


@attrs.frozen
class GameTables:
    """What the section shows of one run.

    Attributes:
        scores: A heat map of the shares of the points, as SVG.
        margins: A heat map of the mean leads, if they say more than the scores do.
        steps: The steps at the newest measurement, as text.
        seats: Its results against the anchors, as the anchor, the run's team and their tally.
        placings: Among more than two teams, how it finished against a table of each anchor.
    """

    scores: str
    margins: str | None
    steps: str
    seats: list[tuple[str, int, "Tally"]]
    placings: Mapping[str, Mapping[int, "Placings"]]


def game_tables(standings: "Standings", key: str) -> GameTables | None:
    """Draw the games of the newest policy and of the past selves that it met.

    All of them have met each other, though not every rung of the ladder of anchors.

    Args:
        standings: What the run has measured.
        key: Keeps the ids in these heat maps apart from those of the page's other charts.

    Returns:
        The tables, or None if no games were played.
    """
    table = standings.table
    newest = standings.history[-1]
    met = [past for past in standings.history if table[newest.name, past.name].games]

    # Each player's label, by its name. The run's own players are labelled by their steps.
    selves = {measurement.name: short_number(measurement.steps) for measurement in [*met, newest]}
    rows = dict(reversed(selves.items()))
    columns = {anchor: anchor for anchor in newest.anchors} | selves

    tallies = [[table[row, column] for column in columns] for row in rows]
    games = np.array([[tally.games for tally in row] for row in tallies])
    if not games.any():
        return None

    def draw(field: str) -> str:
        values = np.array([[getattr(tally, field) for tally in row] for row in tallies])
        row_labels = list(rows.values())
        column_labels = list(columns.values())
        return heat_map(f"{key} {field}", row_labels, column_labels, values, share=field == "score")

    return GameTables(
        scores=draw("score"),
        margins=draw("margin") if stakes_vary(standings) else None,
        steps=short_number(newest.steps),
        seats=_results_by_seat(newest),
        placings=newest.placings,
    )


def _results_by_seat(measurement: "Measurement") -> list[tuple[str, int, "Tally"]]:
    seats = []
    for anchor, by_team in measurement.anchors.items():
        seats += [(anchor, team, tally) for team, tally in by_team.items() if tally.games]
    return seats
