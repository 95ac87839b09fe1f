"""`sparring check-game`: play a plain class at random, and say what is wrong with its rules."""

import argparse
from typing import TYPE_CHECKING

from sparring.errors import InputError
from sparring.hooks import Subparsers

if TYPE_CHECKING:
    from sparring.games.check import GameReport


def add_parser(commands: Subparsers) -> None:
    parser = commands.add_parser(
        "check-game",
        help="check the rules of a game of your own",
        description="Play a plain class at random, and report the first fault in its rules.",
        epilog="example: sparring check-game nim:Nim --set environment.args.heaps=4",
    )
    parser.add_argument("game", metavar="MODULE:CLASS", help="the class, such as nim:Nim")
    parser.add_argument(
        "--games", type=int, metavar="N", help="games to play (default: 100, or fewer long ones)"
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="give the constructor an argument, as in environment.args.size=8; may be repeated",
    )
    parser.set_defaults(handler=check_game)


def check_game(arguments: argparse.Namespace) -> None:
    if arguments.games is not None and arguments.games < 1:
        raise InputError(f"--games must be at least 1, not {arguments.games}.")
    for assignment in arguments.set:
        if not assignment.startswith("environment.args"):
            raise InputError(f"--set {assignment}: write it as environment.args.NAME=VALUE.")

    from sparring import games
    from sparring.config import load_config
    from sparring.games.rules import find_game_class

    game_id = arguments.game
    if game_id.count(":") == 2:  # As `init` takes it.
        game_id = game_id.removeprefix("game:")
    request = ("check-game", {"environment": {"type": "game", "id": game_id}})
    environment = load_config(None, arguments.registry, [request, *arguments.set]).environment
    assert environment is not None
    game_class = find_game_class(game_id)
    report = games.check_game(game_class, environment.settings.args, games=arguments.games)
    print(_describe(game_id, report))


def _describe(name: str, report: "GameReport") -> str:
    returns = ", ".join(f"{value:z.2f}" for value in report.mean_returns)
    lines = [
        f"{name}: no fault was found in {report.games:,} random games.",
        f"  A game has {report.mean_moves:.1f} moves on average, each a choice "
        f"among {report.mean_choices:.1f}.",
        f"  Mean returns, by player: {returns}.",
        f"  Its moves involve {'' if report.has_chance else 'no '}chance.",
    ]
    if report.symmetries:
        proved = report.symmetries - report.unproved_symmetries
        lines.append(f"  Symmetries that were tried and hold: {proved} of {report.symmetries}.")
    if report.unproved_symmetries:
        lines.append("  The others could not be tried, as no game was the image of another.")
    return "\n".join(lines)
