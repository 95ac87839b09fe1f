"""The page: each run's headline figures, warnings and games, around the charts."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import jinja2
import numpy as np
from markupsafe import Markup

from sparring.report.charts import (
    EXPLOITABILITY,
    RATING,
    SCORE,
    Pens,
    charts_of,
    lines_of,
    stakes_vary,
)
from sparring.report.figures import Line, heat_map, printable, short
from sparring.report.runs import RunLog

if TYPE_CHECKING:
    from sparring.selfplay import Standings

GENERATOR = '<meta name="generator" content="Sparring">'
REWARD = "Environment/Cumulative Reward"
MOST_TILES = 5


@attrs.frozen
class Tile:
    label: str
    value: str
    detail: str = ""


@attrs.frozen
class Alert:
    span: str
    text: str
    current: bool  # It held at the newest measurement.


def render_page(runs: Sequence[RunLog]) -> str:
    pens = Pens(runs)
    lines = [lines_of(run, pens) for run in runs]
    cards = [
        {
            "log": run,
            "pen": pens.of(run),
            "facts": _facts(run),
            "unfinished": _unfinished(run),
            "tiles": list(_tiles(own))[:MOST_TILES],
            "alerts": list(_alerts(run.standings)) if run.standings else [],
            "games": _games(run.standings, f"games {number}") if run.standings else None,
        }
        for number, (run, own) in enumerate(zip(runs, lines, strict=True))
    ]
    return render(
        "page.html",
        runs=cards,
        charts=charts_of(runs, lines),
        several_games=len({run.game for run in runs}) > 1,
        differences=_differences(runs),
    )


def render(template: str, **values: Any) -> str:
    """Fill a template of this package. Only what it marks as safe is taken for HTML."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("sparring.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )
    return templates.get_template(template).render(generator=GENERATOR, **values)


def _facts(run: RunLog) -> list[str]:
    kinds = dict.fromkeys(
        filter(None, (run.setting(trainer, "trainer_type") for trainer in run.steps))
    )
    facts = [
        run.game,
        ", ".join(kinds),
        f"{short(sum(run.steps.values()))} steps" if run.steps else "",
    ]
    clocks = [
        value
        for curve in run.curves.get("Time/Seconds", {}).values()
        for value in curve.values()
        if value >= 0
    ]
    if clocks:
        seconds = max(clocks)
        size, unit = (3600, "h") if seconds >= 7200 else (60, "min") if seconds >= 120 else (1, "s")
        facts.append(f"{seconds / size:.{int(seconds < 10 * size)}f} {unit}")
    if seed := run.settings.get("env_settings.seed"):
        facts.append(f"seed {seed}")
    return list(filter(None, facts))


def _unfinished(run: RunLog) -> str | None:
    limits = {trainer: run.setting(trainer, "max_steps") or "" for trainer in run.steps}
    wanted = {trainer: int(text) for trainer, text in limits.items() if text.isdecimal()}
    done = sum(min(run.steps[trainer], steps) for trainer, steps in wanted.items())
    return (
        f"unfinished: {100 * done // sum(wanted.values())}%"
        if done < sum(wanted.values())
        else None
    )


def _tiles(lines: dict[str, list[Line]]) -> Iterator[Tile]:
    """The newest value of each figure that says how good the agent is."""
    tags = [RATING, EXPLOITABILITY, *(tag for tag in lines if tag.startswith(SCORE))]
    if lines.keys().isdisjoint(
        tags
    ):  # In self-play, the reward says little: the opponent improves too.
        tags = [
            REWARD,
            *(tag for tag in lines if tag.startswith("Evaluation/")),
            "Environment/Episode Length",
        ]
    for tag in tags:
        form = (
            "{:.0%}"
            if tag.startswith(SCORE)
            else {RATING: "{:+z.0f}", EXPLOITABILITY: "{:.3f}"}.get(tag, "{:.4g}")
        )
        for line in lines.get(tag, ()):
            last = np.flatnonzero(np.isfinite(line.values))[-1]
            label = tag.removeprefix("Self-play/").removeprefix("Environment/")
            details = [line.pen.label] if len(lines[tag]) > 1 else []
            if (
                line.band is not None
                and np.isfinite(ends := [end[last] for end in line.band]).all()
            ):
                details.append(" to ".join(map(form.format, ends)))
            yield Tile(
                label,
                form.format(line.values[last]),
                ", ".join(details) or f"at {short(line.steps[last])} steps",
            )


def _alerts(standings: "Standings") -> Iterator[Alert]:
    """For each kind of warning, its newest text and how often it held."""
    history = standings.history
    for kind in dict.fromkeys(kind for entry in history for kind in entry.warnings):
        held = [entry for entry in history if kind in entry.warnings]
        span = (
            f"At {len(held)} of {len(history)} measurements, last at {short(held[-1].steps)} steps"
        )
        yield Alert(span, held[-1].warnings[kind], current=held[-1] is history[-1])


def _games(standings: "Standings", key: str) -> dict[str, Any] | None:
    """The newest policy and the past selves that it met. All of them have met each other, so no cell is missing."""
    table = standings.table
    newest = standings.history[-1]
    own = {
        entry.name: short(entry.steps)
        for entry in standings.history
        if table[newest.name, entry.name].games
    }
    own[newest.name] = short(newest.steps)
    opponents = {**{anchor: anchor for anchor in newest.anchors}, **own}
    rows = list(reversed(own))
    tallies = [[table[row, column] for column in opponents] for row in rows]
    if not any(tally.games for row in tallies for tally in row):
        return None

    def draw(field: str) -> str:
        values = np.array([[getattr(tally, field) for tally in row] for row in tallies])
        labels = [own[row] for row in rows], list(opponents.values())
        return heat_map(f"{key} {field}", *labels, values, share=field == "score")

    return {
        "scores": draw("score"),
        "margins": draw("margin") if stakes_vary(standings) else None,
        "steps": short(newest.steps),
        "seats": [
            (anchor, team, tally)
            for anchor, by_team in newest.anchors.items()
            for team, tally in by_team.items()
            if tally.games
        ],
    }


def _differences(runs: Sequence[RunLog]) -> dict[str, list[str]]:
    keys = dict.fromkeys(
        key for run in runs for key in run.settings if not key.startswith("checkpoint_settings.")
    )
    rows = {key: [run.settings.get(key, "-") for run in runs] for key in keys}
    return {key: values for key, values in rows.items() if len(set(values)) > 1}
