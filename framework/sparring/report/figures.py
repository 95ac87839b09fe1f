"""Charts as inline SVG. Titles and legends are left to the page, where they can wrap."""

import contextlib
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, cast

import attrs
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

INK = "#1c2430"
FAINT = "#66707f"
GRID = "#e6e9ee"
LOSING_TO_WINNING = (
    "#c2410c",
    "#f6b98c",
    "#f7f7f5",
    "#93bdf0",
    "#1d4ed8",
)  # Orange and blue suit colour blindness.
MOST_POINTS = 400  # Of one line. A longer one is drawn as the means of equal stretches.
LONGEST_LABEL = 14
STYLE = {
    "text.parse_math": False,  # A user's $ is a dollar sign.
    "svg.fonttype": "none",  # Text stays text, which the browser draws in any script.
    "font.size": 10,
    "axes.edgecolor": "#c5cbd4",
    "axes.labelcolor": FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "grid.color": GRID,
}


@attrs.frozen
class Pen:
    label: str
    color: str
    dashed: bool = False


@attrs.frozen(eq=False)
class Line:
    pen: Pen
    steps: np.ndarray
    values: np.ndarray
    band: tuple[np.ndarray, np.ndarray] | None = None  # The low and high ends of an interval.
    faint: bool = False  # One of many alike.


def short(number: float) -> str:
    """1,500,000 is 1.5M."""
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if size * 0.9995 <= abs(number) < 1e12:
            return f"{number / size:.3g}{unit}"
    return f"{number + 0.0:.3g}"


def printable(text: object) -> str:
    return "".join(
        c if c.isprintable() or c in "\n\t" else "\N{REPLACEMENT CHARACTER}" for c in str(text)
    )


def line_chart(
    key: str,
    lines: Sequence[Line],
    *,
    share: bool = False,
    level: float | None = None,
    span: Sequence[float] = (),
) -> str:
    """With `share`, values run from 0 to 1. The axis includes the values in `span`, and includes and marks `level`."""
    with _canvas(key, 4.7, 2.9) as (axes, drawn):
        axes.set_position((0.125, 0.165, 0.845, 0.8))
        axes.update_datalim([(0, value) for value in span])
        for line in lines:
            steps = _thinned(line.steps)
            values = _thinned(line.values)
            if line.band is not None:
                low, high = map(_thinned, line.band)
                axes.fill_between(steps, low, high, color=line.pen.color, alpha=0.16, linewidth=0)
            known = np.pad(np.isfinite(values), 1)
            alone = (
                known[1:-1] & ~known[:-2] & ~known[2:]
            )  # No stroke reaches such a point, so it gets a dot.
            style = "--" if line.pen.dashed else "-"
            width = 0.9 if line.faint else 1.8
            axes.plot(
                steps,
                values,
                style,
                color=line.pen.color,
                linewidth=width,
                marker="o",
                ms=4,
                markevery=alone,
            )
        if level is not None:
            axes.axhline(level, color="#aab2bd", linewidth=0.9, zorder=1.6)
        axes.set_xlim(0, 1.02 * max(1, *(line.steps.max() for line in lines)))
        axes.set_xlabel("steps", loc="right", labelpad=2)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10], integer=True))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: short(value)))
        if share:
            axes.set(ylim=(-0.02, 1.02), yticks=np.linspace(0, 1, 5))
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        else:
            axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))
            ticks = axes.get_yticks()
            brief = np.abs(ticks).max() >= 1e4 and len(set(map(short, ticks))) == len(ticks)
            axes.yaxis.set_major_formatter(
                FuncFormatter(lambda value, _: short(value) if brief else f"{value:z.5g}")
            )
        axes.grid(axis="y")
        axes.set_axisbelow(True)
    return drawn[0]


def heat_map(
    key: str, rows: Sequence[str], columns: Sequence[str], values: np.ndarray, *, share: bool
) -> str:
    """`values` [rows, columns] are shares around one half, or else margins around 0. NaN leaves a cell blank."""
    reach = float(np.nanmax(np.abs(values))) or 1.0
    scale = Normalize(0, 1) if share else Normalize(-reach, reach)
    colors = LinearSegmentedColormap.from_list("results", LOSING_TO_WINNING)
    with _canvas(key, max(5.2, 0.9 + 0.48 * len(columns)), 0.9 + 0.33 * len(rows)) as (axes, drawn):
        cast(Figure, axes.figure).set_layout_engine("constrained")
        axes.pcolormesh(
            np.ma.masked_invalid(values), cmap=colors, norm=scale, edgecolors="white", linewidth=1.5
        )
        for row, column in np.argwhere(np.isfinite(values)):
            value = values[row, column]
            text = f"{100 * value:.0f}" if share else f"{value:+z.{2 if reach < 10 else 0}f}"
            ink = "white" if abs(round(scale(value), 2) - 0.5) > 0.375 else INK
            axes.text(
                column + 0.5,
                row + 0.53,
                text,
                ha="center",
                va="center",
                color=ink,
                size=10 if share else 8.5,
            )
        slanted: dict[str, Any] = {"rotation": 40, "ha": "left", "rotation_mode": "anchor"}
        axes.xaxis.tick_top()
        axes.set_xticks(np.arange(len(columns)) + 0.5, list(map(_label, columns)), **slanted)
        axes.set_yticks(np.arange(len(rows)) + 0.5, list(map(_label, rows)))
        axes.invert_yaxis()
        axes.spines[:].set_visible(False)
    return drawn[0]


def _label(text: str) -> str:
    """The end of a long path says the most."""
    text = " ".join(printable(text).split())
    return (
        text
        if len(text) <= LONGEST_LABEL
        else "\N{HORIZONTAL ELLIPSIS}" + text[1 - LONGEST_LABEL :]
    )


def _thinned(values: np.ndarray) -> np.ndarray:
    if len(values) <= MOST_POINTS:
        return values
    return np.array([np.nanmean(part) for part in np.array_split(values, MOST_POINTS)])


@contextlib.contextmanager
def _canvas(key: str, width: float, height: float) -> Iterator[tuple[Axes, list[str]]]:
    """Axes to draw on, and a list that afterwards holds the SVG. `key` keeps its ids apart from other charts'."""
    with (
        matplotlib.style.context(["default", {**STYLE, "svg.hashsalt": key}]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings(
            "ignore", "Glyph .* missing|Mean of empty slice|Matplotlib currently does not support"
        )
        figure = Figure((width, height))
        drawn = list[str]()
        text = io.StringIO()
        yield figure.add_subplot(), drawn
        figure.savefig(
            text,
            format="svg",
            transparent=True,
            metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")),
        )
    svg = text.getvalue()
    drawn.append(
        re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    )  # These ids repeat from chart to chart.
