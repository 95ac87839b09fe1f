"""Options that several commands share."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sparring.search.player import Budget


def add_set_option(parser: argparse.ArgumentParser) -> None:
    """Add `--set KEY=VALUE`. The parsed `set` is a list that `load_config` takes as overrides."""
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="set any key, as in behaviors.NAME.max_steps=1e6; VALUE is YAML; may be repeated",
    )


def add_drawing_options(parser: argparse.ArgumentParser) -> None:
    """Both set `deterministic`, which is None without them."""
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--stochastic",
        dest="deterministic",
        action="store_const",
        const=False,
        help="draw actions (the default for a run with stochastic: true)",
    )
    choice.add_argument(
        "--deterministic",
        action="store_const",
        const=True,
        help="take the likeliest actions (the default for other runs)",
    )


def add_search_options(parser: argparse.ArgumentParser) -> None:
    """Add `--simulations` and `--seconds`, which `budget_of` reads."""
    parser.add_argument(
        "--simulations",
        type=int,
        metavar="N",
        help="let trained agents search each move with N simulations (default: no search)",
    )
    parser.add_argument(
        "--seconds", type=float, metavar="S", help="let them search each move for up to S seconds"
    )


def budget_of(arguments: argparse.Namespace) -> "Budget":
    """What `add_search_options` has parsed. This imports torch."""
    from sparring.search.player import Budget

    return Budget(simulations=arguments.simulations, seconds=arguments.seconds)


def add_trust_option(parser: argparse.ArgumentParser) -> None:
    """Add `--trust-checkpoint`, for a command that builds the env which a checkpoint describes."""
    parser.add_argument(
        "--trust-checkpoint",
        action="store_true",
        help="let a checkpoint outside its run folder import and run the modules that it names",
    )
