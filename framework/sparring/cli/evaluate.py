"""`sparring evaluate`."""

import argparse
import json
import logging
from typing import Any

from sparring.errors import InputError
from sparring.hooks import Subparsers

EPISODES = 100


def add_parser(commands: Subparsers) -> None:
    parser = commands.add_parser(
        "evaluate",
        help="score a trained policy",
        description="Play a run's policies, against random opponents from every seat where the game has teams. "
        "A trainer that learns from data is scored on its held-out examples.",
    )
    parser.add_argument("run", metavar="RUN", help="a run folder or a checkpoint")
    parser.add_argument(
        "--episodes", type=int, default=EPISODES, metavar="N", help="games to play (default: 100)"
    )
    parser.add_argument("--name", help="the one trainer to score (default: all)")
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="picks the episodes (default: 0)"
    )
    parser.add_argument(
        "--stochastic", action="store_true", help="draw actions, instead of taking the likeliest"
    )
    parser.add_argument("--json", action="store_true", help="print the scores as JSON, by trainer")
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
        deterministic=not arguments.stochastic,
    )
    played = any("episodes" in scores for scores in results.values())
    if not played and (arguments.episodes != EPISODES or arguments.seed or arguments.stochastic):
        logging.getLogger("sparring").warning(
            "--episodes, --seed and --stochastic have no effect on held-out data."
        )
    if arguments.json:
        print(json.dumps(results, indent=2))
    else:
        print("\n".join(describe(name, scores) for name, scores in results.items()))


def describe(name: str, scores: dict[str, Any]) -> str:
    title = f"{name} at step {scores['steps']:,}"
    if "episodes" not in scores:
        return "\n".join(
            [
                f"{title}:",
                *(f"  {tag}: {value:.4g}" for tag, value in scores.items() if tag != "steps"),
            ]
        )
    against = " against a random player" if "opponent" in scores else ""
    lines = [
        f"{title}, {scores['episodes']:,} episodes{against}:",
        f"  mean reward {scores['mean_reward']:.3f} (deviation {scores['std_reward']:.3f}), "
        f"mean length {scores['mean_length']:.1f}",
    ]
    if against:
        lines.append(f"  a random player in the same seats gets {scores['random_mean_reward']:.3f}")
    if "wins" in scores:
        lines.append("  {wins:,} wins, {draws:,} draws, {losses:,} losses".format(**scores))
    return "\n".join(lines)
