"""`sparring tournament`: rate runs, checkpoints and fixed opponents in a round robin."""

import argparse
import contextlib
import json
import logging
import math
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from sparring.cli.options import add_search_options, add_trust_option, budget_of
from sparring.errors import InputError, SparringError
from sparring.hooks import Subparsers

logger = logging.getLogger("sparring")

NAME_COLUMN = 1  # In both tables. The others hold numbers.
STOP_SIGNALS = ("SIGTERM", "SIGHUP")  # Beside Ctrl-C. Windows lacks the second.


class TournamentInterrupted(KeyboardInterrupt):
    """A signal stopped the tournament. The command line exits with `exit_status`."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(f"Stopped by {signal.Signals(signal_number).name}.")
        self.exit_status = 128 + signal_number


def add_parser(commands: Subparsers) -> None:
    parser = commands.add_parser(
        "tournament",
        help="rate runs, checkpoints and fixed opponents in a round robin",
        description=(
            "Let every pair of entrants play, equally often from every seat. "
            "The first entrant is rated 0."
        ),
        epilog="example: sparring tournament random mcts:100 results/first results/second",
    )
    parser.add_argument(
        "entrants",
        nargs="+",
        metavar="ENTRANT",
        help="a run, a checkpoint, random, mcts:SIMULATIONS or module:function",
    )
    parser.add_argument(
        "--environment",
        metavar="GAME",
        help="TYPE:ID, a config or a run (default: the game of the first run or checkpoint)",
    )
    parser.add_argument(
        "--games", type=int, default=100, metavar="N", help="games for each pair (default: 100)"
    )
    parser.add_argument(
        "--opening-moves",
        type=int,
        default=0,
        metavar="N",
        help="open each game with 0 to N random moves (default: 0)",
    )
    parser.add_argument(
        "--deterministic",
        action="store_true",
        help="take the likeliest actions, instead of drawing",
    )
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="picks the games (default: 0)"
    )
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    add_search_options(parser)
    add_trust_option(parser)
    parser.set_defaults(handler=tournament)


def tournament(arguments: argparse.Namespace) -> None:
    _check_arguments(arguments)

    from sparring.tools.entrants import saved_paths
    from sparring.tools.tournament import run_tournament

    is_predictable = arguments.deterministic or budget_of(arguments).searches
    if is_predictable and not arguments.opening_moves:
        saved_entrants = [text for text in arguments.entrants if saved_paths(text)]
        if len(saved_entrants) > 1:
            logger.warning(
                "In a game without chance, two deterministic or searching policies repeat their "
                "games, and the intervals come out too narrow. --opening-moves varies the games."
            )

    output = sys.stdout

    def show(results: dict[str, Any]) -> None:
        text = json.dumps(results, indent=2) if arguments.json else _describe(results)
        print(text, file=output, flush=True)

    # What an env or a bot prints must stay out of the results.
    with contextlib.redirect_stdout(sys.stderr), _stops_as_exceptions():
        results = run_tournament(
            arguments.entrants,
            arguments.registry,
            environment=arguments.environment,
            games=arguments.games,
            seed=arguments.seed,
            opening_moves=arguments.opening_moves,
            deterministic=arguments.deterministic,
            trust_checkpoint=arguments.trust_checkpoint,
            budget=budget_of(arguments),
            on_stop=show,
        )
    show(results)


@contextlib.contextmanager
def _stops_as_exceptions() -> Iterator[None]:
    """Let a signal interrupt as Ctrl-C does, and let no `sys.exit` pass for success."""

    def interrupt(number: int, _: object) -> None:
        raise TournamentInterrupted(number)

    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # No other may handle signals.
            for number in signal.Signals:
                # Under `nohup`, SIGHUP is ignored and must stay so.
                if number.name in STOP_SIGNALS and signal.getsignal(number) != signal.SIG_IGN:
                    previous = signal.signal(number, interrupt)
                    stack.callback(signal.signal, number, previous)
        try:
            yield
        except SystemExit as stop:
            raise SparringError(f"The game called sys.exit({stop.code!r}).") from stop


def _check_arguments(arguments: argparse.Namespace) -> None:
    entrants = arguments.entrants
    if len(entrants) < 2:
        raise InputError("A tournament needs at least two entrants. Add one, such as random.")
    for text in entrants:
        if entrants.count(text) > 1:
            raise InputError(f"{text} is entered twice. Name each entrant once.")
    if arguments.games < 1:
        raise InputError(f"--games must be at least 1, not {arguments.games}.")
    if arguments.opening_moves < 0:
        raise InputError(f"--opening-moves must be at least 0, not {arguments.opening_moves}.")


def _describe(results: dict[str, Any]) -> str:
    """The results as a title, a ranking, and a table of each entrant's score against each other."""
    finished = [match for match in results["matches"] if match["finished"]]
    parts = []
    if finished:
        games = max(match["games"] for match in finished)
        game = results["environment"]
        parts.append(f"{game}, {games:,} games for each pair, equally many from every seat")
        parts.append(_align(_ranking_rows(results)))
        parts.append(_align(_head_to_head_rows(results)))
    if not results["finished"]:
        parts.append(_describe_stop(results, len(finished)))
    return "\n\n".join(parts)


def _describe_stop(results: dict[str, Any], finished: int) -> str:
    """How far the tournament came, and the games of the match that was going on."""
    from sparring.selfplay.measuring.table import count_text

    pairs = math.comb(len(results["players"]), 2)
    text = f"The tournament was stopped after {finished} of {pairs} matches."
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


def _align(rows: Sequence[Sequence[str]]) -> str:
    """Lay rows out in columns, with the names lined up on the left and all else on the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [cell.rjust(width) for cell, width in zip(row, widths, strict=True)]
        cells[NAME_COLUMN] = row[NAME_COLUMN].ljust(widths[NAME_COLUMN])
        lines.append("  ".join(cells))
    return "\n".join(lines)
