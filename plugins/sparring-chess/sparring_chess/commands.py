"""`sparring chess`. What is heavy is imported only when a command runs."""

import argparse
import itertools
import json
import logging
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sparring
from sparring.errors import InputError, SparringError

if TYPE_CHECKING:
    from sparring_chess.network import MoveTransformer

logger = logging.getLogger("sparring")


def add_actions(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    uci = actions.add_parser("uci", help="be a UCI engine on standard input and output")
    uci.set_defaults(handler=serve)
    match = actions.add_parser("match", help="play a UCI engine from both colours")
    match.set_defaults(handler=play)
    for action in (uci, match):
        action.add_argument(
            "run", metavar="RUN", help="a run folder or a checkpoint, such as the average"
        )
        action.add_argument("--name", help="the trainer, if the run has several")
    add = match.add_argument
    add(
        "--engine",
        required=True,
        metavar="PATH",
        help="the opponent: a program, or a quoted command line",
    )
    add(
        "--option",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a UCI option of the engine; repeatable",
    )
    add(
        "--move-time",
        type=float,
        default=0.05,
        metavar="SECONDS",
        help="the engine's time a move (default: 0.05)",
    )
    add("--depth", type=int, metavar="N", help="also limit the engine's search to N plies")
    add("--games", type=int, default=20, metavar="N", help="an even number (default: 20)")
    add(
        "--opening-moves",
        type=int,
        default=2,
        metavar="N",
        help="random plies that start a game (default: 2)",
    )
    add("--seed", type=int, default=0, metavar="N", help="picks the openings (default: 0)")
    add(
        "--output",
        type=Path,
        metavar="FILE",
        help="a new PGN file (default: the first free match-N.pgn)",
    )
    add("--json", action="store_true", help="print the result as JSON")


def serve(arguments: argparse.Namespace) -> None:
    from sparring_chess.uci import answers

    lines = (line.decode(errors="replace") for line in sys.stdin.buffer)
    for answer in answers(_load_network(arguments), lines):
        print(answer, flush=True)


def play(arguments: argparse.Namespace) -> None:
    _check(arguments)
    numbered = (Path(f"match-{number}.pgn") for number in itertools.count(1))
    output = arguments.output or next(path for path in numbered if not path.exists())

    from sparring.selfplay import Tally
    from sparring_chess.match import Player, play_games, summary, uci_player

    player = Player(f"Sparring {arguments.run}", _load_network(arguments).best_move)
    tally = Tally()
    options = {
        name.strip(): value.strip()
        for name, value in (option.split("=", 1) for option in arguments.option)
    }
    with uci_player(arguments.engine, options, arguments.move_time, arguments.depth) as opponent:
        output.parent.mkdir(parents=True, exist_ok=True)
        try:
            for game, result in play_games(
                player, opponent, arguments.games, arguments.opening_moves, arguments.seed
            ):
                with output.open("a", encoding="utf-8") as file:
                    print(game, end="\n\n", file=file)
                tally += result
                logger.info(
                    "Game {Round}: {White} against {Black}, {Result}".format(**game.headers)
                )
        except SparringError as error:
            kept = f" The games before this one are in {output}." if tally.games else ""
            raise SparringError(f"{error}{kept}") from error
    figures = {"opponent": opponent.name, **summary(tally), "pgn": str(output)}
    print(json.dumps(figures, indent=2) if arguments.json else describe(figures))


def describe(figures: dict[str, Any]) -> str:
    def elo(key: str, otherwise: str) -> str:
        return otherwise if figures[key] is None else f"{round(figures[key]):+}"

    return (
        "Against {opponent}: {wins:,} wins, {draws:,} draws, {losses:,} losses, a score of {score:.1%}.\n"
        "Elo difference {} (95% interval {} to {}).\n"
        "The games are in {pgn}."
    ).format(
        elo("elo", "+inf" if figures["wins"] else "-inf"),
        elo("elo_low", "-inf"),
        elo("elo_high", "+inf"),
        **figures,
    )


def _check(arguments: argparse.Namespace) -> None:
    faults = {
        "--games must be even and at least 2, so that both colours count alike.": arguments.games
        < 2
        or arguments.games % 2,
        "--move-time must be a number of seconds above 0.": not 0 < arguments.move_time < math.inf,
        "--depth must be at least 1.": arguments.depth is not None and arguments.depth < 1,
        "--opening-moves may not be negative.": arguments.opening_moves < 0,
        "--option takes NAME=VALUE, as in --option 'Skill Level=0'.": any(
            "=" not in o for o in arguments.option
        ),
        f"{arguments.output} exists. Choose another --output.": arguments.output
        and arguments.output.exists(),
    }
    if found := [message for message, holds in faults.items() if holds]:
        raise InputError("\n".join(found))


def _load_network(arguments: argparse.Namespace) -> "MoveTransformer":
    from sparring_chess.network import MoveTransformer

    trainer = sparring.load_trainer(arguments.run, arguments.name)
    if not isinstance(trainer.network, MoveTransformer):
        raise InputError(
            f"{arguments.run} was trained by {trainer.settings.trainer_type!r}. Give a run of 'chess'."
        )
    return trainer.network
