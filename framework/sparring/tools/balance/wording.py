"""The findings in words and in rows of text, which the terminal and the page both show."""

from collections.abc import Mapping, Sequence
from typing import Any

Findings = Mapping[str, Any]
Rows = list[list[str]]  # The headings come first.

FAIR_MARGIN = 0.05  # A seat whose whole interval is this close to par counts as fair.
SLIGHT_MARGIN = 0.03  # An advantage within this is slight, however sure it is.
FEW_GAMES = 30
SKILLED_STEP = 0.7  # The mean score of a level against the one below.
LUCKY_SCORE = 0.65  # That of full strength against random play.
SHOWN_UNUSED = 12


def verdict(found: Findings) -> str:
    """Whether a seat is favoured."""
    seats = found["seats"]
    par = 1 / len(seats)
    if found["stakes_vary"]:
        return _verdict_on_returns(seats)
    best = max(seats, key=lambda seat: seat["score"])
    worst = min(seats, key=lambda seat: seat["score"])
    against_par = f"where par is {par:.0%}"
    reach = max(max(seat["score_high"] - par, par - seat["score_low"]) for seat in seats)
    if best["score_low"] > par and reach <= SLIGHT_MARGIN:
        return f"The seats are nearly even: {best['name']} takes {_share(best, 'score')}."
    if best["score_low"] > par:
        return f"{best['name']} is favoured: it takes {_share(best, 'score')}, {against_par}."
    if worst["score_high"] < par:
        return f"{worst['name']} is behind: it takes {_share(worst, 'score')}, {against_par}."
    if reach <= FAIR_MARGIN:
        return f"The seats are even, to within {100 * reach:.1f} points of par."
    return (
        f"These games do not show that a seat is favoured. One may still be up to "
        f"{100 * reach:.0f} points from par."
    )


def _verdict_on_returns(seats: Sequence[Findings]) -> str:
    best = max(seats, key=lambda seat: seat["mean_return"])
    mean = sum(seat["mean_return"] for seat in seats) / len(seats)
    start = "The stakes vary, so the returns say more than the wins."
    if best["mean_return_low"] is None or best["mean_return_low"] <= mean:
        return f"{start} They do not show that a seat is favoured."
    return f"{start} {best['name']} is favoured: it gets {_mean_return(best)} a game."


def about_games(found: Findings) -> str:
    """How many were played, how many differed, and how long they were."""
    length = found["length"]
    differ = "1 is" if found["distinct_games"] == 1 else f"{found['distinct_games']:,} are"
    sentences = [f"Of {found['games']:,} games, {differ} distinct."]
    worth = round(found["independent_games"])
    if worth < found["games"]:
        sentences.append(f"A repeat says nothing new, so the intervals count them as {worth:,}.")
    if worth < FEW_GAMES <= found["games"]:
        sentences.append("The agent sees few good lines of play, which more games will not change.")
    if found["cut_games"]:
        sentences.append(f"{found['cut_games']:,} did not end, and count as draws.")
    sentences.append(f"Draws make up {_share(found, 'draws')}.")
    sentences.append(
        f"A game lasts {length['mean']:.1f} moves on average, and from {length['shortest']:,} to "
        f"{length['longest']:,}."
    )
    return " ".join(sentences)


def about_unused(found: Findings) -> str:
    """The moves that were often legal and never made."""
    unused = found["unused_actions"]
    if not unused:
        return "Every move that was often legal was made at some time."
    listed = [f"{each['name']} (legal {each['times_legal']:,} times)" for each in unused]
    if len(listed) > SHOWN_UNUSED:
        listed[SHOWN_UNUSED:] = [f"and {len(listed) - SHOWN_UNUSED:,} more"]
    return f"Moves that were never made: {', '.join(listed)}."


def about_skill(found: Findings) -> str:
    """What the matches between the levels say about skill and luck."""
    steps = [level["against_weaker"]["score"] for level in found["levels"][1:]]
    mean_step = sum(steps) / len(steps)
    against_random = found["player"]["against_random"]
    figures = (
        f"Full strength scores {_share(against_random, 'score')} against random play, and a level "
        f"{mean_step:.0%} against the one below."
    )
    if found["stakes_vary"]:
        return f"{figures} It leads random play by {against_random['margin']:.3g} a game."
    if mean_step >= SKILLED_STEP:
        return f"{figures} So skill decides: the game has room for five clearly different levels."
    if against_random["score"] < LUCKY_SCORE:
        return f"{figures} So luck or draws decide most games, or the agent has learned little."
    return f"{figures} So skill counts, but luck, draws or a strong seat keep the levels close."


def about_player(found: Findings) -> str:
    """The caution that the verdict is only as good as the player, and how good that is."""
    player = found["player"]
    style = "takes its likeliest moves, without a search"
    if player["simulations"]:
        style = f"searches each move with {player['simulations']} simulations"
    elif player["mixes"]:
        style = "draws its moves from its policy"
    sentences = [
        "The verdict is only as good as the player, and a stronger one may see it otherwise.",
        f"This one trained for {player['steps']:,} steps, and {style}.",
        f"It scores {player['against_random']['score']:.0%} against random play.",
    ]
    for anchor, tally in player["anchors"].items():
        if anchor != "random":
            sentences.append(f"Its network alone scored {tally['score']:.0%} against {anchor}.")
    if player["exploitability"] is not None:
        sentences.append(f"Its exploitability is {player['exploitability']:.3g}.")
    elif player["mixes"]:
        sentences.append("`sparring exploit` shows how far it is from sound play.")
    else:
        sentences.append("`sparring tournament` tests it against stronger opponents.")
    return " ".join(sentences)


def seat_rows(found: Findings) -> Rows:
    """Each seat's share of the points, and its mean return."""
    rows = [["Seat", "Share of the points", "Mean return"]]
    for seat in found["seats"]:
        rows.append([seat["name"], _share(seat, "score"), _mean_return(seat)])
    return rows


def opening_rows(found: Findings) -> Rows:
    """The commonest openings, with each seat's share after them."""
    rows = [["Opening", "Games", *(seat["name"] for seat in found["seats"])]]
    for opening in found["openings"]:
        scores = [f"{score:.0%}" for score in opening["scores"]]
        rows.append([", ".join(opening["moves"]) or "(no move)", f"{opening['games']:,}", *scores])
    return rows


def level_rows(found: Findings) -> Rows:
    """The seats' shares at each level, and that level's score against the one below."""
    names = [seat["name"] for seat in found["seats"]]
    rows = [["Level", "Games", *names, "Draws", "Against the one below"]]
    for level in found["levels"]:
        scores = [f"{seat['score']:.0%}" for seat in level["seats"]]
        step = _share(level["against_weaker"], "score") if "against_weaker" in level else ""
        rows.append(
            [str(level["level"]), f"{level['games']:,}", *scores, f"{level['draws']:.0%}", step]
        )
    return rows


def comparison_rows(runs: Sequence[Findings], differences: Sequence[Findings]) -> Rows:
    """Each variant's figures, and under each later one its difference from the first."""
    seats = max(len(found["seats"]) for found in runs)
    rows = [["Run", *(f"Seat {seat}" for seat in range(seats)), "Draws", "Moves"]]
    for found, change in zip(runs, [None, *differences], strict=True):
        shares = [_share(seat, "score") for seat in found["seats"]]
        shares += [""] * (seats - len(shares))
        rows.append(
            [found["run"], *shares, _share(found, "draws"), f"{found['length']['mean']:.1f}"]
        )
        if change:
            changes = [_change(seat, "score") for seat in change["seats"]]
            changes += [""] * (seats - len(changes))
            length = f"{change['mean_length']:+z.1f}"
            rows.append(["  difference", *changes, _change(change, "draws"), length])
    return rows


def about_difference(change: Findings) -> str:
    """Whether a variant has moved any seat's share."""
    if not change["seats"]:
        return f"{change['run']} has another number of seats, so they are not compared."
    most = max(change["seats"], key=lambda seat: round(abs(seat["score"]), 9))
    if most["score_low"] <= 0 <= most["score_high"]:
        return f"The games do not show that {change['run']} changes any seat's share."
    direction = "raises" if most["score"] > 0 else "lowers"
    return (
        f"{change['run']} {direction} the share of {most['name']} by "
        f"{100 * abs(most['score']):.1f} points."
    )


def _share(found: Findings, key: str) -> str:
    low, high = 100 * found[f"{key}_low"], 100 * found[f"{key}_high"]
    return f"{found[key]:.1%} ({low:.1f} to {high:.1f})"


def _change(found: Findings, key: str) -> str:
    change, low, high = (100 * found[each] for each in (key, f"{key}_low", f"{key}_high"))
    return f"{change:+z.1f} ({low:+z.1f} to {high:+z.1f})"


def _mean_return(seat: Findings) -> str:
    mean = f"{seat['mean_return']:+z.3f}"
    if seat["mean_return_low"] is None:
        return mean
    return f"{mean} ({seat['mean_return_low']:+z.3f} to {seat['mean_return_high']:+z.3f})"
