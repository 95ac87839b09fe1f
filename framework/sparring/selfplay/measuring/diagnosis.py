"""Signs in a table that self-play has stopped making the agent better."""

import itertools
import math
from collections.abc import Sequence

from sparring.selfplay.measuring.ladder import is_beaten
from sparring.selfplay.measuring.standings import Standings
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


def newest_results(standings: Standings) -> dict[str, Tally]:
    """The run's newest results against each anchor that it has played, the strongest first.

    Searches go by their simulations, and all others by how little the run scored against them.
    """
    results = {}
    for measurement in standings.history:
        for anchor in measurement.anchors:
            results[anchor] = standings.table[measurement.name, anchor]
    played = [anchor for anchor, tally in results.items() if tally.games]

    searches = sorted(filter(_simulations, played), key=_simulations, reverse=True)
    others = [anchor for anchor in played if anchor not in (*searches, "random")]
    order = searches + (["random"] if "random" in played else [])
    for anchor in others:
        place = sum(results[other].score <= results[anchor].score for other in order)
        order.insert(place, anchor)
    return {anchor: results[anchor] for anchor in order}


def unknown_strength(standings: Standings) -> str | None:
    """What to say if no measurement puts an upper bound on the agent's strength."""
    results = newest_results(standings)
    is_known = standings.history[-1].exploitability is not None
    if is_known or not results or not all(map(is_beaten, results.values())):
        return None
    anchor, tally = next(iter(results.items()))
    return (
        f"The agent's strength is unknown, since it beats every anchor that it has played: it "
        f"scored {tally.score:.0%} against the strongest, {anchor}. To find its limit, enter it "
        "in `sparring tournament` with a stronger opponent, or list one under self_play.anchors. "
        "`sparring exploit` trains an opponent against it."
    )


def _simulations(anchor: str) -> int:
    """Those of `mcts:N`, and 0 for any other anchor."""
    count = anchor.removeprefix("mcts:")
    return int(count) if count != anchor and count.isdecimal() else 0


def _cycle_warning(latest: str, weaker: str, stronger: str) -> str:
    return (
        f"Self-play is going in circles: {latest} beats {weaker}, which beats {stronger}, which "
        f"beats {latest}. No rating can describe that. Play more past opponents "
        "(self_play.matchmaker, window), or use trainer_type averaged_mmd if the game has "
        "hidden information or simultaneous moves."
    )


def _regression_warning(latest: str, stronger: str, tally: Tally) -> str:
    return (
        f"The agent loses to its past: {latest} scored {tally.score:.0%} against {stronger} over "
        f"{tally.games} games (mean margin {tally.margin:.2f}). If this lasts, widen "
        "self_play.window, use the prioritized matchmaker, or lower the learning rate."
    )
