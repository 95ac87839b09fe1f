"""`sparring evaluate`: score a trained policy, and print the scores."""

import argparse
import json
import logging
from typing import Any

from sparring.cli.options import (
    add_drawing_options,
    add_search_options,
    add_trust_option,
    budget_of,
)
from sparring.errors import InputError
from sparring.hooks import Subparsers

DEFAULT_EPISODES = 100


def add_parser(commands: Subparsers) -> None:
    parser = commands.add_parser(
        "evaluate",
        help="score a trained policy",
        description=(
            "Play a run's policies, against random opponents from every seat where the game has "
            "teams. A trainer that learns from data is scored on its held-out examples."
        ),
    )
    parser.add_argument("run", metavar="RUN", help="a run folder or a checkpoint")
    parser.add_argument(
        "--episodes",
        type=int,
        default=DEFAULT_EPISODES,
        metavar="N",
        help=f"games to play (default: {DEFAULT_EPISODES})",
    )
    parser.add_argument("--name", help="the one trainer to score (default: all)")
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="picks the episodes (default: 0)"
    )
    add_drawing_options(parser)
    parser.add_argument("--json", action="store_true", help="print the scores as JSON, by trainer")
    add_search_options(parser)
    add_trust_option(parser)
    parser.set_defaults(handler=evaluate)


def evaluate(arguments: argparse.Namespace) -> None:
    if arguments.episodes < 1:
        raise InputError(f"--episodes must be at least 1, not {arguments.episodes}.")

    from sparring.running import evaluate_run

    results = evaluate_run(
        arguments.run,
        arguments.registry,
        name=arguments.name,
        episodes=arguments.episodes,
        seed=arguments.seed,
        deterministic=arguments.deterministic,
        trust_checkpoint=arguments.trust_checkpoint,
        simulations=arguments.simulations,
        seconds=arguments.seconds,
    )

    any_played = any(_comes_from_play(scores) for scores in results.values())
    has_play_options = (
        arguments.episodes != DEFAULT_EPISODES
        or arguments.seed != 0
        or arguments.deterministic is not None
    )
    if has_play_options and not any_played:
        logging.getLogger("sparring").warning(
            "--deterministic, --episodes, --seed and --stochastic have no effect on held-out data."
        )

    if arguments.json:
        print(json.dumps(results, indent=2))
        return
    remark = " with search" if budget_of(arguments).searches else ""
    print("\n".join(_describe(name + remark, scores) for name, scores in results.items()))


def _comes_from_play(scores: dict[str, Any]) -> bool:
    """False for the scores of a trainer that learns from data."""
    return "episodes" in scores


def _describe(name: str, scores: dict[str, Any]) -> str:
    title = f"{name} at step {scores['steps']:,}"
    if _comes_from_play(scores):
        return _describe_play(title, scores)

    lines = [f"{title}:"]
    lines += [f"  {tag}: {value:.4g}" for tag, value in scores.items() if tag != "steps"]
    return "\n".join(lines)


def _describe_play(title: str, scores: dict[str, Any]) -> str:
    from sparring.selfplay.measuring.table import count_text

    has_opponent = "opponent" in scores
    against = " against a random player" if has_opponent else ""
    reward = f"mean reward {scores['mean_reward']:.3f} (deviation {scores['std_reward']:.3f})"
    lines = [
        f"{title}, {scores['episodes']:,} episodes{against}:",
        f"  {reward}, mean length {scores['mean_length']:.1f}",
    ]
    if "success_rate" in scores:
        lines.append(f"  success rate {scores['success_rate']:.1%}")
    if has_opponent:
        lines.append(f"  a random player in the same seats gets {scores['random_mean_reward']:.3f}")
    if "wins" in scores:
        counts = [f"{count_text(scores[key])} {key}" for key in ("wins", "draws", "losses")]
        lines.append(f"  {', '.join(counts)}")
    if "table" in scores:
        lines += _describe_table(scores["table"])
    return "\n".join(lines)


def _describe_table(table: dict[str, Any]) -> list[str]:
    interval = f"{table['win_share_low']:.1%} to {table['win_share_high']:.1%}"
    seats = [f"{seat['win_share']:.0%}" if seat["games"] else "-" for seat in table["seats"]]
    return [
        f"  first in {table['win_share']:.1%} of the games ({interval}), which is "
        f"{table['win_share'] / table['par']:.2f} times the par of {table['par']:.1%}",
        f"  by seat {', '.join(seats)}; mean place {table['mean_place']:.2f}",
    ]
