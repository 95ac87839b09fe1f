"""`sparring play`: play against a trained policy, watch it, or save a GIF."""

import argparse
import os
import random
from pathlib import Path

from sparring.cli.options import add_search_options, add_trust_option, budget_of
from sparring.errors import InputError
from sparring.hooks import Subparsers
from sparring.importing import require

STRENGTH_FLAGS = ("simulations", "seconds", "deterministic")
MOST_PORT = 65535


def add_parser(commands: Subparsers) -> None:
    parser = commands.add_parser(
        "play",
        help="play against a trained policy, watch it, or save a GIF",
        description=(
            "Take a seat in a run's game, with its policies in the others. "
            "Or let them take all the seats."
        ),
    )
    parser.add_argument("run", metavar="RUN", help="a run folder or a checkpoint")
    parser.add_argument(
        "--seat", help="your seat, by number or name; with --opponent, the run's (default: 0)"
    )
    output = parser.add_mutually_exclusive_group()
    output.add_argument(
        "--watch", action="store_true", help="only watch, as text or in the environment's window"
    )
    output.add_argument("--web", action="store_true", help="play on a page in your browser")
    output.add_argument("--gif", type=Path, metavar="FILE", help="save the games as an animation")
    parser.add_argument(
        "--opponent",
        help=(
            "watch the run play another run, a checkpoint, random, mcts:SIMULATIONS or "
            "module:function"
        ),
    )
    parser.add_argument(
        "--level",
        type=int,
        choices=range(1, 6),
        metavar="N",
        help="let the run play from 1, a beginner, to 5, full strength (default with --web: 5)",
    )
    parser.add_argument("--port", type=int, metavar="N", help="for --web (default: a free one)")
    parser.add_argument("--games", type=int, metavar="N", help="games to play (default: 1)")
    parser.add_argument(
        "--deterministic",
        action=argparse.BooleanOptionalAction,
        help=(
            "take the likeliest actions (default: yes, unless the run has stochastic: true, or a "
            "plain class or an OpenSpiel game has hidden or simultaneous moves)"
        ),
    )
    parser.add_argument(
        "--seed", type=int, metavar="N", help="picks the games (default: new ones each time)"
    )
    parser.add_argument("--force", action="store_true", help="replace the GIF if it exists")
    add_search_options(parser)
    add_trust_option(parser)
    parser.set_defaults(handler=play)


def play(arguments: argparse.Namespace) -> None:
    _check_arguments(arguments)

    from sparring.tools.play.live_game import PlayOptions
    from sparring.tools.play.modes import save_gif, take_a_seat, watch

    options = PlayOptions(
        source=arguments.run,
        seat=arguments.seat,
        opponent=arguments.opponent,
        games=arguments.games or 1,
        seed=random.randrange(2**31) if arguments.seed is None else arguments.seed,
        deterministic=arguments.deterministic,
        trust_checkpoint=arguments.trust_checkpoint,
        budget=budget_of(arguments),
        level=arguments.level,
    )
    if arguments.gif or arguments.web:
        # Otherwise pygame looks for a display, and complains.
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    if arguments.web:
        from sparring.tools.play.web.server import serve

        serve(options, arguments.registry, arguments.port or 0)
    elif arguments.gif:
        save_gif(options, arguments.registry, arguments.gif)
    elif arguments.watch or arguments.opponent is not None:
        watch(options, arguments.registry)
    else:
        take_a_seat(options, arguments.registry)


def _check_arguments(arguments: argparse.Namespace) -> None:
    if arguments.games is not None and arguments.games < 1:
        raise InputError(f"--games must be at least 1, not {arguments.games}.")
    if arguments.level is not None:
        _refuse(arguments, STRENGTH_FLAGS, "a level says how the run plays")
    if arguments.web:
        _refuse(arguments, STRENGTH_FLAGS, "the page plays at a --level")
        _refuse(arguments, ("games", "opponent"), "on the page you play the run")
        require("flask", "--web", "sparring[web]")
        require("PIL", "--web", "sparring[web]")
    else:
        _refuse(arguments, ("port",), "it is for --web")
    if not 0 <= (arguments.port or 0) <= MOST_PORT:
        raise InputError(f"--port must be from 0 to {MOST_PORT}, not {arguments.port}.")

    gif = arguments.gif
    run_takes_every_seat = (arguments.watch or gif) and arguments.opponent is None
    if arguments.seat is not None and run_takes_every_seat:
        raise InputError(
            "--seat has no effect while the run takes every seat. Leave it out, or add --opponent."
        )

    if arguments.force and not gif:
        raise InputError("--force has no effect without --gif.")
    if gif and gif.suffix.lower() != ".gif":
        raise InputError(f"--gif {gif}: give a file name that ends in .gif.")
    if gif and gif.exists() and not arguments.force:
        raise InputError(f"{gif} exists. Choose another name, or replace it with --force.")


def _refuse(arguments: argparse.Namespace, flags: tuple[str, ...], reason: str) -> None:
    for flag in flags:
        if getattr(arguments, flag) is not None:
            raise InputError(f"--{flag} has no effect here, since {reason}. Leave it out.")
