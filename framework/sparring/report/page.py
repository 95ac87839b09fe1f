"""Puts the page together from each run's card, the charts, the games and the configs."""

import itertools
from collections.abc import Sequence
from typing import Any

import jinja2
from markupsafe import Markup

from sparring.report.cards import (
    alerts_of,
    exploit_tiles,
    facts_of,
    remarks_of,
    tiles_of,
    unfinished_badge,
)
from sparring.report.charts import charts_of
from sparring.report.curves import LinesByTag, Pens, lines_of
from sparring.report.figures import Pen, printable
from sparring.report.games import game_tables
from sparring.report.runs import RunLog

# Every page has this near its start, which is how an earlier report is told from other files.
GENERATOR = '<meta name="generator" content="Sparring">'


def render_page(runs: Sequence[RunLog]) -> str:
    """The HTML of one page, with all runs overlaid. It refers to no other file."""
    pens = Pens(runs)
    lines = [lines_of(run, pens) for run in runs]
    run_values = [
        _run_values(run, lines[number], pens.of(run), number) for number, run in enumerate(runs)
    ]
    return render(
        "page.html",
        runs=run_values,
        charts=charts_of(runs, lines),
        several_games=len({run.game for run in runs}) > 1,
        differences=_differing_settings(runs),
    )


def render(template: str, **values: Any) -> str:
    """Fill a template of this package. Only what the template marks as safe is taken for HTML."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("sparring.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )
    return templates.get_template(template).render(generator=GENERATOR, **values)


def _run_values(run: RunLog, lines: LinesByTag, pen: Pen, number: int) -> dict[str, Any]:
    """What the template knows about one run."""
    standings = run.standings
    return {
        "log": run,
        "pen": pen,
        "facts": facts_of(run),
        "unfinished": unfinished_badge(run),
        "tiles": [*tiles_of(lines, standings), *exploit_tiles(run)],
        "remarks": remarks_of(run),
        "alerts": alerts_of(standings) if standings else [],
        "games": game_tables(standings, f"games {number}") if standings else None,
    }


def _differing_settings(runs: Sequence[RunLog]) -> dict[str, list[str]]:
    """For each key on which the runs differ, the value of each run."""
    all_keys = itertools.chain.from_iterable(run.settings for run in runs)
    differing = {}
    for key in dict.fromkeys(all_keys):
        if key.startswith("checkpoint_settings."):  # These, such as the run's name, always differ.
            continue
        values = [run.settings.get(key, "-") for run in runs]
        if len(set(values)) > 1:
            differing[key] = values
    return differing
