"""Signs in a table that self-play has stopped making the agent better."""

import itertools
import math
from collections.abc import Sequence

from sparring.selfplay.measuring.table import Table, Tally

# Between equal players, chance passes this in 2 pairs of 10,000. A run with the default settings
# tests about 100 pairs.
STANDARD_ERRORS = 3.5
# A lead that is certain but tiny is no cause for alarm. Without draws, this one is a score of 55%.
SMALLEST_LEAD = 0.1


def clearly_ahead(tally: Tally, standard_errors: float = STANDARD_ERRORS) -> bool:
    """Whether the player's lead is both unlikely to be chance and large enough to matter.

    It goes by margins, since a good poker player may lose most hands and still win the money.
    """
    standard_error = math.sqrt(tally.squared_margins)  # Of the sum of the margins.
    needed = max(standard_errors, SMALLEST_LEAD * math.sqrt(tally.games))
    return tally.margins > needed * standard_error


def diagnose(table: Table, latest: str, past: Sequence[str]) -> dict[str, str]:
    """Warnings about `latest` and its `past` selves, under the keys "cycle" and "regression"."""
    weaker_ones = [name for name in past if clearly_ahead(table[latest, name])]
    stronger_ones = [name for name in past if clearly_ahead(table[name, latest])]

    warnings = {}
    for weaker, stronger in itertools.product(weaker_ones, stronger_ones):
        if clearly_ahead(table[weaker, stronger]):
            warnings["cycle"] = _cycle_warning(latest, weaker, stronger)
    if stronger_ones:
        strongest = min(stronger_ones, key=lambda name: table[latest, name].margin)
        warnings["regression"] = _regression_warning(latest, strongest, table[latest, strongest])
    return warnings


def _cycle_warning(latest: str, weaker: str, stronger: str) -> str:
    return (
        f"Self-play is going in circles: {latest} beats {weaker}, which beats {stronger}, which "
        f"beats {latest}. No rating can describe that. Play more past opponents "
        "(self_play.matchmaker, window), or use trainer_type mmd if the game has hidden "
        "information or simultaneous moves."
    )


def _regression_warning(latest: str, stronger: str, tally: Tally) -> str:
    return (
        f"The agent loses to its past: {latest} scored {tally.score:.0%} against {stronger} over "
        f"{tally.games} games (mean margin {tally.margin:.2f}). If this lasts, widen "
        "self_play.window, use the prioritized matchmaker, or lower the learning rate."
    )
