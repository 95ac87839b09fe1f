"""`sparring tournament`."""

import argparse
import contextlib
import json
import logging
import sys
from collections.abc import Sequence
from typing import Any

from sparring.errors import InputError
from sparring.hooks import Subparsers


def add_parser(commands: Subparsers) -> None:
    parser = commands.add_parser(
        "tournament",
        help="rate runs, checkpoints and fixed opponents in a round robin",
        description="Let every pair of entrants play, equally often from every seat. The first entrant is rated 0.",
        epilog="example: sparring tournament random mcts:100 results/first results/second",
    )
    text = "a run, a checkpoint, random, mcts:SIMULATIONS or module:function"
    parser.add_argument("entrants", nargs="+", metavar="ENTRANT", help=text)
    text = "TYPE:ID, a config or a run (default: the game of the first run or checkpoint)"
    parser.add_argument("--environment", metavar="GAME", help=text)
    parser.add_argument(
        "--games", type=int, default=100, metavar="N", help="games for each pair (default: 100)"
    )
    text = "open each game with 0 to N random moves (default: 0)"
    parser.add_argument("--opening-moves", type=int, default=0, metavar="N", help=text)
    parser.add_argument(
        "--deterministic",
        action="store_true",
        help="take the likeliest actions, instead of drawing",
    )
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="picks the games (default: 0)"
    )
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    parser.set_defaults(handler=tournament)


def tournament(arguments: argparse.Namespace) -> None:
    entrants = arguments.entrants
    if len(entrants) < 2:
        raise InputError("A tournament needs at least two entrants. Add one, such as random.")
    if repeated := [text for text in entrants if entrants.count(text) > 1]:
        raise InputError(f"{repeated[0]} is entered twice. Name each entrant once.")
    if arguments.games < 1:
        raise InputError(f"--games must be at least 1, not {arguments.games}.")
    if arguments.opening_moves < 0:
        raise InputError(f"--opening-moves must be at least 0, not {arguments.opening_moves}.")

    from sparring.tools.entrants import saved_parts
    from sparring.tools.tournament import run_tournament

    if (
        arguments.deterministic
        and not arguments.opening_moves
        and sum(map(bool, map(saved_parts, entrants))) > 1
    ):
        logging.getLogger("sparring").warning(
            "In a game without chance, two deterministic policies repeat one game from each seat, and the intervals "
            "come out too narrow. --opening-moves varies the games."
        )
    with contextlib.redirect_stdout(
        sys.stderr
    ):  # What an env or a bot prints must stay out of the results.
        results = run_tournament(
            entrants,
            arguments.registry,
            environment=arguments.environment,
            games=arguments.games,
            seed=arguments.seed,
            opening_moves=arguments.opening_moves,
            deterministic=arguments.deterministic,
        )
    print(json.dumps(results, indent=2) if arguments.json else describe(results))


def describe(results: dict[str, Any]) -> str:
    players = results["players"]
    scores = {}
    for match in results["matches"]:
        if match["games"]:
            scores[match["player"], match["opponent"]] = f"{match['score']:.0%}"
            scores[match["opponent"], match["player"]] = f"{1 - match['score']:.0%}"
    ranking = [["", "Entrant", "Rating", "95% interval", "Score", "Margin", "Won", "Drawn", "Lost"]]
    pairs = [["", "Score against", *(str(place) for place in range(1, len(players) + 1))]]
    for place, row in enumerate(players, 1):
        name = row["name"]
        rating = ["-", "-"]
        if row["rating"] is not None:
            low = round(row["rating_low"])
            high = round(row["rating_high"])
            rating = [
                str(round(row["rating"])),
                "anchor" if name == results["anchor"] else f"{low} to {high}",
            ]
        means = [f"{row['score']:.1%}", f"{row['margin']:+.2f}"] if row["games"] else ["-", "-"]
        ranking.append(
            [
                str(place),
                name,
                *rating,
                *means,
                *(f"{row[key]:.0f}" for key in ("wins", "draws", "losses")),
            ]
        )
        pairs.append(
            [str(place), name, *(scores.get((name, other["name"]), "-") for other in players)]
        )
    games = max(match["games"] for match in results["matches"])
    title = f"{results['environment']}, {games:,} games for each pair, equally many from every seat"
    return "\n\n".join([title, columns(ranking), columns(pairs)])


def columns(rows: Sequence[Sequence[str]]) -> str:
    """Numbers line up on the right, and the names in the second column on the left."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            f"{cell:{'<' if index == 1 else '>'}{widths[index]}}" for index, cell in enumerate(row)
        )
        for row in rows
    )
