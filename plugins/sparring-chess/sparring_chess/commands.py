"""The commands `sparring chess uci` and `sparring chess match`.

Every `sparring` command builds these parsers, so each handler imports what it needs when it runs.
"""

import argparse
import json
import logging
import math
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sparring
from sparring.errors import InputError, SparringError
from sparring.hooks import Subparsers

if TYPE_CHECKING:
    import chess.pgn

    from sparring.selfplay import Tally
    from sparring_chess.network import MoveTransformer

logger = logging.getLogger("sparring")


def add_chess_command(commands: Subparsers) -> None:
    """Add `chess` and its two subcommands to the commands of `sparring`."""
    parser = commands.add_parser("chess", help="play chess with a trained run")
    subcommands = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    uci = subcommands.add_parser("uci", help="be a UCI engine on standard input and output")
    _add_run_arguments(uci)
    uci.set_defaults(handler=_serve_uci)

    match = subcommands.add_parser("match", help="play a UCI engine from both colours")
    _add_run_arguments(match)
    _add_engine_arguments(match)
    _add_match_arguments(match)
    match.set_defaults(handler=_play_match)


def _add_run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "run", metavar="RUN", help="a run folder or a checkpoint, such as the average"
    )
    parser.add_argument("--name", help="the trainer, if the run has several")


def _add_engine_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--engine",
        required=True,
        metavar="PATH",
        help="the opponent: a program, or a quoted command line",
    )
    parser.add_argument(
        "--option",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a UCI option of the engine; repeatable",
    )
    parser.add_argument(
        "--move-time",
        type=float,
        default=0.05,
        metavar="SECONDS",
        help="the engine's time a move (default: 0.05)",
    )
    parser.add_argument(
        "--depth", type=int, metavar="N", help="also limit the engine's search to N plies"
    )


def _add_match_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--games", type=int, default=20, metavar="N", help="an even number (default: 20)"
    )
    parser.add_argument(
        "--opening-moves",
        type=int,
        default=2,
        metavar="N",
        help="random plies that start a game (default: 2)",
    )
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="picks the openings (default: 0)"
    )
    parser.add_argument(
        "--output",
        type=Path,
        metavar="FILE",
        help="a new PGN file (default: the first free match-N.pgn)",
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def _serve_uci(arguments: argparse.Namespace) -> None:
    from sparring_chess.uci import answers

    network = _load_network(arguments.run, arguments.name)
    lines = (line.decode(errors="replace") for line in sys.stdin.buffer)
    for answer in answers(network, lines):
        print(answer, flush=True)


def _play_match(arguments: argparse.Namespace) -> None:
    _check_match_arguments(arguments)
    output = arguments.output or _first_free_pgn()
    options = _parse_engine_options(arguments.option)

    from sparring_chess.match import Player, play_games, summary, uci_player

    network = _load_network(arguments.run, arguments.name)
    player = Player(f"Sparring {arguments.run}", network.best_move)
    with uci_player(arguments.engine, options, arguments.move_time, arguments.depth) as opponent:
        games = play_games(
            player, opponent, arguments.games, arguments.opening_moves, arguments.seed
        )
        tally = _record_games(games, output)

    figures = {"opponent": opponent.name, **summary(tally), "pgn": str(output)}
    if arguments.json:
        print(json.dumps(figures, indent=2))
    else:
        print(describe_match(figures))


def _check_match_arguments(arguments: argparse.Namespace) -> None:
    """Report all the faulty flags at once."""
    faults = []
    if arguments.games < 2 or arguments.games % 2:
        faults.append("--games must be even and at least 2, so that both colours count alike.")
    if not 0 < arguments.move_time < math.inf:
        faults.append("--move-time must be a number of seconds above 0.")
    if arguments.depth is not None and arguments.depth < 1:
        faults.append("--depth must be at least 1.")
    if arguments.opening_moves < 0:
        faults.append("--opening-moves may not be negative.")
    if any("=" not in option for option in arguments.option):
        faults.append("--option takes NAME=VALUE, as in --option 'Skill Level=0'.")
    if arguments.output and arguments.output.exists():
        faults.append(f"{arguments.output} exists. Choose another --output.")
    if faults:
        raise InputError("\n".join(faults))


def _first_free_pgn() -> Path:
    number = 1
    while Path(f"match-{number}.pgn").exists():
        number += 1
    return Path(f"match-{number}.pgn")


def _parse_engine_options(texts: Iterable[str]) -> dict[str, str]:
    options = {}
    for text in texts:
        name, value = text.split("=", 1)
        options[name.strip()] = value.strip()
    return options


def _load_network(run: str, name: str | None) -> "MoveTransformer":
    from sparring_chess.network import MoveTransformer

    trainer = sparring.load_trainer(run, name)
    if not isinstance(trainer.network, MoveTransformer):
        raise InputError(
            f"{run} was trained by {trainer.settings.trainer_type!r}. Give a run of 'chess'."
        )
    return trainer.network


def _record_games(games: Iterable[tuple["chess.pgn.Game", "Tally"]], output: Path) -> "Tally":
    """Add up the results. Each game is saved as it ends, so that a failing engine loses none."""
    from sparring.selfplay import Tally

    output.parent.mkdir(parents=True, exist_ok=True)
    tally = Tally()
    try:
        for game, result in games:
            with output.open("a", encoding="utf-8") as file:
                print(game, end="\n\n", file=file)
            tally += result
            logger.info("Game {Round}: {White} against {Black}, {Result}".format(**game.headers))
    except SparringError as error:
        saved = f" The games before this one are in {output}." if tally.games else ""
        raise SparringError(f"{error}{saved}") from error
    return tally


def describe_match(figures: dict[str, Any]) -> str:
    """Put the figures that `--json` prints into sentences."""
    elo = _format_elo(figures["elo"], unbounded="+inf" if figures["wins"] else "-inf")
    low = _format_elo(figures["elo_low"], unbounded="-inf")
    high = _format_elo(figures["elo_high"], unbounded="+inf")
    return (
        f"Against {figures['opponent']}: {figures['wins']:,} wins, {figures['draws']:,} draws, "
        f"{figures['losses']:,} losses, a score of {figures['score']:.1%}.\n"
        f"Elo difference {elo} (95% interval {low} to {high}).\n"
        f"The games are in {figures['pgn']}."
    )


def _format_elo(difference: float | None, unbounded: str) -> str:
    return unbounded if difference is None else f"{round(difference):+}"
