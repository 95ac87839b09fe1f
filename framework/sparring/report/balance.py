"""The page of `sparring balance`. Its plots are plain HTML, which `balance.html` lays out."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from sparring.report.curves import COLORS
from sparring.report.page import render
from sparring.tools.balance import wording

MOST_BARS = 30


def render_balance(
    runs: Sequence[Mapping[str, Any]], differences: Sequence[Mapping[str, Any]]
) -> str:
    """The HTML of one page, which refers to no other file."""
    return render(
        "balance.html",
        runs=runs,
        differences=differences,
        wording=wording,
        color=lambda seat: COLORS[seat % len(COLORS)],
        histogram=histogram,
    )


def histogram(length: Mapping[str, Any]) -> list[tuple[str, int]]:
    """The label and the count of each bar, from the shortest games to the longest."""
    shortest = length["shortest"]
    width = math.ceil((length["longest"] - shortest + 1) / MOST_BARS)
    counts: Counter[int] = Counter()
    for moves, games in length["counts"]:
        counts[(moves - shortest) // width] += games

    bars = []
    for index in range(max(counts) + 1):
        first = shortest + index * width
        label = str(first) if width == 1 else f"{first} to {first + width - 1}"
        bars.append((label, counts[index]))
    return bars
