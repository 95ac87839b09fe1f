"""`sparring balance`: let an agent play itself, and print whether the seats are fair."""

import argparse
import contextlib
import json
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sparring.cli.options import add_trust_option
from sparring.cli.report import check_page_output, write_page
from sparring.cli.tournament_text import align
from sparring.errors import InputError
from sparring.hooks import Subparsers
from sparring.importing import require

MOST_GAMES = 1_000_000


def add_parser(commands: Subparsers) -> None:
    parser = commands.add_parser(
        "balance",
        help="say whether a game's seats are fair, or compare variants of its rules",
        description=(
            "Let a run's agent play itself at full strength and at each level, and report each "
            "seat's share of the points. Further runs are compared with the first."
        ),
        epilog="example: sparring balance results/old results/new --output balance.html",
    )
    parser.add_argument("runs", nargs="+", metavar="RUN", help="run folders or checkpoints")
    parser.add_argument(
        "--games",
        type=int,
        metavar="N",
        help="games at full strength (default: those of about a minute, up to 10,000)",
    )
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="picks the games (default: 0)"
    )
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    parser.add_argument("--output", type=Path, metavar="FILE", help="also write an HTML page")
    parser.add_argument(
        "--force", action="store_true", help="replace FILE even if it is not an earlier page"
    )
    add_trust_option(parser)
    parser.set_defaults(handler=balance)


def balance(arguments: argparse.Namespace) -> None:
    _check_arguments(arguments)

    from sparring.running.trained.levels.stored_game import StoredGame
    from sparring.tools.balance.command import VERSION, measure_balance
    from sparring.tools.balance.comparison import difference

    # What an env prints must stay out of the results.
    with contextlib.redirect_stdout(sys.stderr):
        # All are opened first, so that a fault in the last costs no games.
        trusted = arguments.trust_checkpoint
        games = [StoredGame(run, arguments.registry, trusted) for run in arguments.runs]
        for game in games:
            game.require_rivals("A balance")
        runs = [measure_balance(game, arguments.games, arguments.seed) for game in games]

    differences = [difference(runs[0], other) for other in runs[1:]]
    if not arguments.json:
        print(_describe(runs, differences), flush=True)
    elif differences:
        print(json.dumps({"version": VERSION, "runs": runs, "differences": differences}, indent=2))
    else:
        print(json.dumps(runs[0], indent=2))

    if arguments.output:
        from sparring.report.balance import render_balance

        with contextlib.redirect_stdout(sys.stderr if arguments.json else sys.stdout):
            write_page(arguments.output, render_balance(runs, differences))


def _check_arguments(arguments: argparse.Namespace) -> None:
    if arguments.games is not None and not 1 <= arguments.games <= MOST_GAMES:
        raise InputError(f"--games must be from 1 to {MOST_GAMES:,}, not {arguments.games}.")
    for run in arguments.runs:
        if Path(run, "sweep.json").is_file():
            raise InputError(
                f"{run} is a sweep. Name some of its trials, or rank them all by running the "
                "sweep again with --metric balance."
            )
    if arguments.output is None:
        if arguments.force:
            raise InputError("--force has no effect without --output.")
        return
    require("jinja2", "--output", "sparring[report]")
    require("matplotlib", "--output", "sparring[report]")
    check_page_output(arguments.output, arguments.force)


def _describe(runs: Sequence[dict[str, Any]], differences: Sequence[dict[str, Any]]) -> str:
    from sparring.tools.balance import wording

    parts = []
    for found in runs:
        if differences:
            parts.append(f"{found['run']}\n{'=' * len(found['run'])}")
        parts += [
            _paragraph(wording.verdict(found)),
            _table(wording.seat_rows(found)),
            _paragraph(f"The brackets hold 95% intervals. {wording.about_games(found)}"),
            _table(wording.opening_rows(found)),
            _paragraph(wording.about_unused(found)),
            _table(wording.level_rows(found)),
            _paragraph(wording.about_skill(found)),
            _paragraph(wording.about_player(found)),
        ]
    if differences:
        parts.append("Side by side\n============")
        parts.append(_table(wording.comparison_rows(runs, differences)))
        parts += [_paragraph(wording.about_difference(change)) for change in differences]
    return "\n\n".join(parts)


def _paragraph(text: str) -> str:
    return textwrap.fill(text, 100, break_on_hyphens=False)


def _table(rows: Sequence[Sequence[str]]) -> str:
    lines = align([["", *row] for row in rows]).splitlines()
    return "\n".join(line.rstrip() for line in lines)
