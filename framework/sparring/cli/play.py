"""`sparring play`."""

import argparse
import os
import random
from pathlib import Path

from sparring.errors import InputError
from sparring.hooks import Subparsers


def add_parser(commands: Subparsers) -> None:
    parser = commands.add_parser(
        "play",
        help="play against a trained policy, watch it, or save a GIF",
        description="Take a seat in a run's game, with its policies in the others. Or let them take all the seats.",
    )
    parser.add_argument("run", metavar="RUN", help="a run folder or a checkpoint")
    parser.add_argument(
        "--seat", help="your seat, by number or name; with --opponent, the run's (default: 0)"
    )
    use = parser.add_mutually_exclusive_group()
    use.add_argument(
        "--watch", action="store_true", help="only watch, as text or in the environment's window"
    )
    use.add_argument("--gif", type=Path, metavar="FILE", help="save the games as an animation")
    text = (
        "watch the run play another run, a checkpoint, random, mcts:SIMULATIONS or module:function"
    )
    parser.add_argument("--opponent", help=text)
    parser.add_argument(
        "--games", type=int, default=1, metavar="N", help="games to play (default: 1)"
    )
    text = "take the likeliest actions (default: yes, unless an OpenSpiel game has hidden or simultaneous moves)"
    parser.add_argument("--deterministic", action=argparse.BooleanOptionalAction, help=text)
    parser.add_argument(
        "--seed", type=int, metavar="N", help="picks the games (default: new ones each time)"
    )
    parser.add_argument("--force", action="store_true", help="replace the GIF if it exists")
    parser.set_defaults(handler=play)


def play(arguments: argparse.Namespace) -> None:
    seated = not (arguments.watch or arguments.gif or arguments.opponent is not None)
    if arguments.games < 1:
        raise InputError(f"--games must be at least 1, not {arguments.games}.")
    if arguments.seat is not None and not seated and arguments.opponent is None:
        raise InputError(
            "--seat has no effect while the run takes every seat. Leave it out, or add --opponent."
        )
    if arguments.force and not arguments.gif:
        raise InputError("--force has no effect without --gif.")
    if arguments.gif and arguments.gif.suffix.lower() != ".gif":
        raise InputError(f"--gif {arguments.gif}: give a file name that ends in .gif.")
    if arguments.gif and arguments.gif.exists() and not arguments.force:
        raise InputError(
            f"{arguments.gif} exists. Choose another name, or replace it with --force."
        )

    from sparring.tools.play.live_game import Showing
    from sparring.tools.play.modes import save_gif, take_a_seat, watch

    showing = Showing(
        source=arguments.run,
        seat=arguments.seat,
        opponent=arguments.opponent,
        games=arguments.games,
        seed=random.randrange(2**31) if arguments.seed is None else arguments.seed,
        deterministic=arguments.deterministic,
    )
    if arguments.gif:
        os.environ.setdefault(
            "SDL_VIDEODRIVER", "dummy"
        )  # Or pygame looks for a display, and complains.
        save_gif(showing, arguments.registry, arguments.gif)
    else:
        (take_a_seat if seated else watch)(showing, arguments.registry)
