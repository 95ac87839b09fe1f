"""`sparring tournament`: rate runs, checkpoints and fixed opponents in a round robin."""

import argparse
import contextlib
import json
import logging
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any

from sparring.cli.options import add_search_options, add_trust_option, budget_of
from sparring.cli.tournament_text import describe
from sparring.errors import InputError, SparringError
from sparring.hooks import Subparsers

logger = logging.getLogger("sparring")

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
            "In a game for more than two, they then play at mixed tables. "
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
        text = json.dumps(results, indent=2) if arguments.json else describe(results)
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
        raise InputError(
            "A tournament needs at least two entrants. Add one, such as random, or name the same "
            "one again for a mirror match."
        )
    if arguments.games < 1:
        raise InputError(f"--games must be at least 1, not {arguments.games}.")
    if arguments.opening_moves < 0:
        raise InputError(f"--opening-moves must be at least 0, not {arguments.opening_moves}.")
