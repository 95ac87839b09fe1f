"""Signs in a table that self-play has stopped making the agent better."""

import itertools
import math
from collections.abc import Sequence

from sparring.selfplay.measuring.table import Table, Tally

# Between equals, chance passes this in 2 pairs of 10,000. A run with the default settings tests about 100 pairs.
STANDARD_ERRORS = 3.5
# A lead that is certain but tiny is no cause for alarm. Without draws, this one is a score of 55%.
SMALLEST_LEAD = 0.1


def clearly_ahead(tally: Tally, standard_errors: float = STANDARD_ERRORS) -> bool:
    """Judged by margins, since a good poker player may lose most hands and still win the money."""
    needed = max(standard_errors, SMALLEST_LEAD * math.sqrt(tally.games))
    return tally.margins > needed * math.sqrt(tally.squared_margins)


def diagnose(table: Table, latest: str, past: Sequence[str]) -> dict[str, str]:
    """Warnings about `latest`, under the keys "cycle" and "regression"."""
    warnings = {}
    beaten = [name for name in past if clearly_ahead(table[latest, name])]
    betters = [name for name in past if clearly_ahead(table[name, latest])]
    for weaker, better in itertools.product(beaten, betters):
        if clearly_ahead(table[weaker, better]):
            warnings["cycle"] = (
                f"Self-play is going in circles: {latest} beats {weaker}, which beats {better}, which beats {latest}. "
                "No rating can describe that. Play more past opponents (self_play.matchmaker, window), or use "
                "trainer_type mmd if the game has hidden information or simultaneous moves."
            )
    if betters:
        better = min(betters, key=lambda name: table[latest, name].margin)
        tally = table[latest, better]
        warnings["regression"] = (
            f"The agent loses to its past: {latest} scored {tally.score:.0%} against {better} over {tally.games} "
            f"games (mean margin {tally.margin:.2f}). If this lasts, widen self_play.window, use the prioritized "
            "matchmaker, or lower the learning rate."
        )
    return warnings
