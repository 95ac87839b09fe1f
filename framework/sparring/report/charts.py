"""In what order the page shows the curves, and what it says about each."""

import itertools
import re
from collections.abc import Sequence

import attrs

from sparring.report.curves import ELO, EXPLOITABILITY, MARGIN, RATING, SCORE, TIMES_PAR, LinesByTag
from sparring.report.figures import Line, line_chart
from sparring.report.runs import RunLog

# The tables below go by the start of a tag.
CAPTIONS = {
    RATING: (
        "Elo points above {anchor}, fitted to all measured games. The band is the 95% interval."
    ),
    SCORE: (
        "The share of the points, from all seats. A draw is half a win. "
        "The band is the 95% interval."
    ),
    TIMES_PAR: (
        "The agent's share of the first places, alone against a table of the anchor, as a multiple "
        "of par. Among N equal players, par is 1 in N. The band is the 95% interval."
    ),
    EXPLOITABILITY: (
        "What a perfect opponent would gain from the agent's mistakes. 0 is an equilibrium."
    ),
    MARGIN: (
        "The agent's return less the opponent's. "
        "Where stakes vary, this counts for more than the score."
    ),
    ELO: "The running rating from training games. It can climb while the agent goes in circles.",
}
# These two have sections of their own. All other tags are learning curves.
STRENGTH_TAGS = (RATING, TIMES_PAR, SCORE, EXPLOITABILITY, MARGIN)
SCHEDULE_TAGS = ("Policy/Learning Rate", "Policy/Beta", "Policy/Epsilon", "Time/")
# Within a section. A tag that is not listed comes last.
ORDER = (
    *STRENGTH_TAGS,
    ELO,
    "Environment/Cumulative",
    "Environment/Group",
    "Evaluation/",
    "Environment/",
    "Policy/Entropy",
    "Losses/",
)


@attrs.frozen
class Chart:
    """One tag, with the lines of all runs overlaid."""

    tag: str
    caption: str
    lines: list[Line]
    svg: str

    @property
    def title(self) -> str:
        """The tag, without a prefix that says nothing new."""
        if self.tag == ELO:
            return "Training Elo"
        return re.sub("^(Self-play|Environment|Policy|Time)/|^Losses/(?=.*Loss)", "", self.tag)


def charts_of(runs: Sequence[RunLog], lines: Sequence[LinesByTag]) -> dict[str, list[Chart]]:
    """Draw a chart for each tag.

    Args:
        runs: The runs to overlay.
        lines: The lines of each of these runs.

    Returns:
        The charts of the sections "strength", "learning" and "schedules", each in the page's order.
    """
    anchor = _anchor_in_words(runs)
    tags = dict.fromkeys(itertools.chain.from_iterable(lines))

    sections: dict[str, list[Chart]] = {"strength": [], "learning": [], "schedules": []}
    for number, tag in enumerate(sorted(tags, key=_position)):
        overlaid = []
        for run_lines in lines:
            overlaid += run_lines.get(tag, [])
        key = f"curve {number}"
        svg = line_chart(key, overlaid, share=tag.startswith(SCORE), level=_level(tag))
        sections[_section(tag)].append(Chart(tag, _caption(tag, anchor), overlaid, svg))
    return sections


def _anchor_in_words(runs: Sequence[RunLog]) -> str:
    anchors = {run.standings.anchor for run in runs if run.standings}
    return anchors.pop() if len(anchors) == 1 else "each run's own anchor"


def _position(tag: str) -> int:
    for position, start in enumerate(ORDER):
        if tag.startswith(start):
            return position
    return len(ORDER)


def _section(tag: str) -> str:
    if tag.startswith(STRENGTH_TAGS):
        return "strength"
    if tag.startswith(SCHEDULE_TAGS):
        return "schedules"
    return "learning"


def _caption(tag: str, anchor: str) -> str:
    for start, caption in CAPTIONS.items():
        if tag.startswith(start):
            return caption.format(anchor=anchor)
    return ""


def _level(tag: str) -> float | None:
    """The value to mark: an even result, or an equilibrium."""
    if tag.startswith(SCORE):
        return 0.5
    if tag.startswith(TIMES_PAR):
        return 1
    if tag.startswith((RATING, EXPLOITABILITY, MARGIN)):
        return 0
    return None
