"""A tournament's results as tables of text."""

import math
from collections.abc import Sequence
from typing import Any

NAME_COLUMN = 1  # In every table. The others hold numbers.


def describe(results: dict[str, Any]) -> str:
    """The results as a title, a ranking, and a table of each entrant's score against each other."""
    finished = [match for match in results["matches"] if match["finished"]]
    parts = []
    if finished:
        games = max(match["games"] for match in finished)
        game = results["environment"]
        parts.append(f"{game}, {games:,} games for each pair, equally many from every seat")
        parts.append(align(_ranking_rows(results)))
        parts.append(align(_head_to_head_rows(results)))
    if "table" in results["players"][0]:
        parts += _describe_tables(results)
    if not results["finished"]:
        parts.append(_describe_stop(results, len(finished)))
    return "\n\n".join(parts)


def _describe_stop(results: dict[str, Any], finished: int) -> str:
    """How far the tournament came, and the games of the match that was going on."""
    from sparring.selfplay.measuring.table import count_text

    pairs = math.comb(len(results["players"]), 2)
    text = f"The tournament was stopped after {finished} of {pairs} matches."
    if finished == pairs:
        return f"{text} Its mixed tables are unfinished, so they are not rated."
    last = results["matches"][-1]
    if last["finished"]:
        return text
    wins, draws, losses = (count_text(last[key]) for key in ("wins", "draws", "losses"))
    return (
        f"{text}\n{last['player']} had won {wins}, drawn {draws} and lost {losses} against "
        f"{last['opponent']}. That match is unfinished, so it is not rated."
    )


def _ranking_rows(results: dict[str, Any]) -> list[list[str]]:
    rows = [["", "Entrant", "Rating", "95% interval", "Score", "Margin", "Won", "Drawn", "Lost"]]
    for place, player in enumerate(results["players"], 1):
        rating = _rating_cells(player, results["anchor"])
        rows.append([str(place), player["name"], *rating, *_result_cells(player)])
    return rows


def _rating_cells(player: dict[str, Any], anchor: str) -> list[str]:
    """The rating and its interval."""
    if player["rating"] is None:
        return ["-", "-"]
    rating = str(round(player["rating"]))
    if player["name"] == anchor:
        return [rating, "anchor"]
    return [rating, f"{round(player['rating_low'])} to {round(player['rating_high'])}"]


def _result_cells(player: dict[str, Any]) -> list[str]:
    """The score, the margin, and the games won, drawn and lost."""
    from sparring.selfplay.measuring.table import count_text

    counts = [count_text(player[key]) for key in ("wins", "draws", "losses")]
    if not player["games"]:
        return ["-", "-", *counts]
    return [f"{player['score']:.1%}", f"{player['margin']:+.2f}", *counts]


def _head_to_head_rows(results: dict[str, Any]) -> list[list[str]]:
    scores = {}
    for match in results["matches"]:
        if match["finished"]:
            scores[match["player"], match["opponent"]] = f"{match['score']:.0%}"
            scores[match["opponent"], match["player"]] = f"{1 - match['score']:.0%}"

    names = [player["name"] for player in results["players"]]
    places = [str(place) for place in range(1, len(names) + 1)]
    rows = [["", "Score against", *places]]
    for place, name in zip(places, names, strict=True):
        cells = [scores.get((name, opponent), "-") for opponent in names]
        rows.append([place, name, *cells])
    return rows


def _describe_tables(results: dict[str, Any]) -> list[str]:
    """The shares of the wins at mixed tables, and of each entrant alone against each other."""
    players = results["players"]
    first = players[0]["table"]
    seats = [f"Seat {seat['team']}" for seat in first["seats"]]
    columns = ["Wins", "95% interval", "Times par", "Place", *seats]

    mixed = [["", f"At mixed tables ({first['games']:,} games each)", *columns]]
    for place, player in enumerate(players, 1):
        mixed.append([str(place), player["name"], *_par_cells(player["table"])])

    alone_against = {}
    for match in results["matches"]:
        alone_against[match["player"], match["opponent"]] = match["player_alone"]
        alone_against[match["opponent"], match["player"]] = match["opponent_alone"]
    alone = [["", "Alone, with copies in all other seats", *columns]]
    for place, player in enumerate(players, 1):
        for other in players:
            if table := alone_against.get((player["name"], other["name"])):
                pairing = f"{player['name']} against {other['name']}"
                alone.append([str(place), pairing, *_par_cells(table)])

    legend = (
        "Above, a game counts once against each other seat, so equals score 50%.\n"
        f"Below, only the first place is a win, and equals get the par of {first['par']:.1%}."
    )
    return [legend, align(mixed), align(alone)]


def _par_cells(table: dict[str, Any]) -> list[str]:
    return [
        f"{table['win_share']:.1%}",
        f"{table['win_share_low']:.1%} to {table['win_share_high']:.1%}",
        f"{table['win_share'] / table['par']:.2f}",
        f"{table['mean_place']:.2f}",
        *(f"{seat['win_share']:.0%}" for seat in table["seats"]),
    ]


def align(rows: Sequence[Sequence[str]]) -> str:
    """Lay rows out in columns, with the names lined up on the left and all else on the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [cell.rjust(width) for cell, width in zip(row, widths, strict=True)]
        cells[NAME_COLUMN] = row[NAME_COLUMN].ljust(widths[NAME_COLUMN])
        lines.append("  ".join(cells))
    return "\n".join(lines)
