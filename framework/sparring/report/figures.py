"""Charts as inline SVG. Titles and legends are left to the page, where they can wrap."""

import contextlib
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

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
# Orange and blue can be told apart with colour blindness.
LOSING_TO_WINNING = ("#c2410c", "#f6b98c", "#f7f7f5", "#93bdf0", "#1d4ed8")

MAX_POINTS = 400  # Of one line. A longer one is drawn as the means of equal stretches.
MAX_LABEL_LENGTH = 14
TICK_STEPS = [1, 2, 2.5, 5, 10]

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
# The browser supplies the fonts, and a stretch without finite values is meant to leave a gap.
HARMLESS_WARNINGS = "Glyph .* missing|Mean of empty slice|Matplotlib currently does not support"


@attrs.frozen
class Pen:
    """How a line is drawn, and what the legend calls it."""

    label: str
    color: str
    dashed: bool = False


@attrs.frozen(eq=False)
class Line:
    """One curve of a chart.

    Attributes:
        pen: Its colour and its label.
        steps: The step of each point, `[points]`.
        values: The value of each point, `[points]`. NaN leaves a gap.
        band: The low and the high ends of an interval around the values, each `[points]`.
        faint: Whether to draw it thinly, as one of many alike.
    """

    pen: Pen
    steps: np.ndarray
    values: np.ndarray
    band: tuple[np.ndarray, np.ndarray] | None = None
    faint: bool = False


def short_number(number: float) -> str:
    """A number to three digits, so that 1,500,000 is 1.5M."""
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        # What rounds up to the unit takes it too, so that 999,999 is 1M.
        if size * 0.9995 <= abs(number) < 1e12:
            return f"{number / size:.3g}{unit}"
    return f"{number:z.3g}"


def printable(text: object) -> str:
    """`text` as a string, with a replacement for each character that a page cannot hold."""
    return "".join(
        character if character.isprintable() or character in "\n\t" else "\N{REPLACEMENT CHARACTER}"
        for character in str(text)
    )


def line_chart(
    key: str,
    lines: Sequence[Line],
    *,
    share: bool = False,
    level: float | None = None,
    span: Sequence[float] = (),
) -> str:
    """Draw lines over the steps of training.

    Args:
        key: Keeps the ids in this SVG apart from those of the page's other charts.
        lines: What to draw.
        share: Whether the values run from 0 to 1, and are shown in percent.
        level: A value to mark with a horizontal line.
        span: Values that the vertical axis must include.

    Returns:
        An `<svg>` element.
    """
    with _chart_style(key):
        figure = Figure((4.7, 2.9))
        axes = figure.add_subplot()
        axes.set_position((0.125, 0.165, 0.845, 0.8))
        axes.update_datalim([(0, value) for value in span])

        for line in lines:
            _draw_line(axes, line)
        if level is not None:
            axes.axhline(level, color="#aab2bd", linewidth=0.9, zorder=1.6)

        _format_step_axis(axes, lines)
        if share:
            _format_percent_axis(axes)
        else:
            _format_value_axis(axes)
        axes.grid(axis="y")
        axes.set_axisbelow(True)
        return _to_svg(figure)


def heat_map(
    key: str, rows: Sequence[str], columns: Sequence[str], values: np.ndarray, *, share: bool
) -> str:
    """Draw a table of results, from orange for losing to blue for winning.

    Args:
        key: Keeps the ids in this SVG apart from those of the page's other charts.
        rows: The label of each row.
        columns: The label of each column.
        values: The cells, `[rows, columns]`. NaN leaves a cell blank.
        share: Whether the values are shares around one half, and not margins around 0.

    Returns:
        An `<svg>` element.
    """
    largest = float(np.nanmax(np.abs(values))) or 1.0
    scale = Normalize(0, 1) if share else Normalize(-largest, largest)
    colors = LinearSegmentedColormap.from_list("results", LOSING_TO_WINNING)
    decimals = 2 if largest < 10 else 0
    font_size = 10 if share else 8.5
    width = max(5.2, 0.9 + 0.48 * len(columns))
    height = 0.9 + 0.33 * len(rows)

    with _chart_style(key):
        figure = Figure((width, height))
        axes = figure.add_subplot()
        figure.set_layout_engine("constrained")
        cells = np.ma.masked_invalid(values)
        axes.pcolormesh(cells, cmap=colors, norm=scale, edgecolors="white", linewidth=1.5)

        for row, column in np.argwhere(np.isfinite(values)):
            value = values[row, column]
            text = f"{100 * value:.0f}" if share else f"{value:+z.{decimals}f}"
            is_dark = abs(round(scale(value), 2) - 0.5) > 0.375
            ink = "white" if is_dark else INK
            axes.text(
                column + 0.5, row + 0.53, text, ha="center", va="center", color=ink, size=font_size
            )

        _label_cells(axes, rows, columns)
        return _to_svg(figure)


def _draw_line(axes: Axes, line: Line) -> None:
    steps = _thinned(line.steps)
    values = _thinned(line.values)
    if line.band is not None:
        low, high = map(_thinned, line.band)
        axes.fill_between(steps, low, high, color=line.pen.color, alpha=0.16, linewidth=0)

    # No stroke reaches a point without a finite neighbour, so it gets a dot.
    finite = np.pad(np.isfinite(values), 1)
    isolated = finite[1:-1] & ~finite[:-2] & ~finite[2:]
    axes.plot(
        steps,
        values,
        "--" if line.pen.dashed else "-",
        color=line.pen.color,
        linewidth=0.9 if line.faint else 1.8,
        marker="o",
        markersize=4,
        markevery=isolated,
    )


def _thinned(values: np.ndarray) -> np.ndarray:
    if len(values) <= MAX_POINTS:
        return values
    return np.array([np.nanmean(part) for part in np.array_split(values, MAX_POINTS)])


def _format_step_axis(axes: Axes, lines: Sequence[Line]) -> None:
    last_steps = [line.steps.max() for line in lines]
    axes.set_xlim(0, 1.02 * max(1, *last_steps))
    axes.set_xlabel("steps", loc="right", labelpad=2)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=TICK_STEPS, integer=True))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: short_number(value)))


def _format_percent_axis(axes: Axes) -> None:
    axes.set(ylim=(-0.02, 1.02), yticks=np.linspace(0, 1, 5))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _format_value_axis(axes: Axes) -> None:
    """Shorten large numbers, unless two ticks would then read the same."""
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=TICK_STEPS))
    ticks = axes.get_yticks()
    short_labels = {short_number(tick) for tick in ticks}
    if np.abs(ticks).max() >= 1e4 and len(short_labels) == len(ticks):
        formatter = FuncFormatter(lambda value, _: short_number(value))
    else:
        formatter = FuncFormatter(lambda value, _: f"{value:z.5g}")
    axes.yaxis.set_major_formatter(formatter)


def _label_cells(axes: Axes, rows: Sequence[str], columns: Sequence[str]) -> None:
    """Name the columns above the cells and the rows to their left, with the first row on top."""
    column_labels = [_short_label(column) for column in columns]
    row_labels = [_short_label(row) for row in rows]
    slanted: dict[str, Any] = {"rotation": 40, "ha": "left", "rotation_mode": "anchor"}
    axes.xaxis.tick_top()
    axes.set_xticks(np.arange(len(columns)) + 0.5, column_labels, **slanted)
    axes.set_yticks(np.arange(len(rows)) + 0.5, row_labels)
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)


def _short_label(text: str) -> str:
    """Cut a long label at its start, since the end of a path says the most."""
    text = " ".join(printable(text).split())
    if len(text) <= MAX_LABEL_LENGTH:
        return text
    kept = MAX_LABEL_LENGTH - 1
    return "\N{HORIZONTAL ELLIPSIS}" + text[-kept:]


@contextlib.contextmanager
def _chart_style(key: str) -> Iterator[None]:
    """Replace the user's Matplotlib settings with ours. `key` salts the ids in the SVG."""
    style = {**STYLE, "svg.hashsalt": key}
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", HARMLESS_WARNINGS)
        yield


def _to_svg(figure: Figure) -> str:
    """The figure as an element for a page. Call it within `_chart_style`."""
    buffer = io.StringIO()
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(buffer, format="svg", transparent=True, metadata=no_metadata)
    document = buffer.getvalue()
    element = document[document.index("<svg") :]
    # The ids of the groups would repeat from chart to chart.
    return re.sub(r'<g id="[^"]*"', "<g", element)
