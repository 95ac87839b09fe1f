"""Scoring trained policies by playing, and dataset trainers on their held-out data."""

import contextlib
import logging
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sparring.envs import Env, EnvContext
from sparring.errors import InputError
from sparring.registry import Registry
from sparring.running.environment import open_env, stored_config, stored_parameters
from sparring.running.factory import load_trainer
from sparring.running.hardware import borrowed_torch
from sparring.seeds import derive_seed
from sparring.specs import Actor
from sparring.storage import Checkpoint, find_checkpoint, run_of, trainer_names
from sparring.training import Episodes, Game, Matchup, Plan, RandomActor, play, restore_policy

logger = logging.getLogger("sparring")

MOST_COPIES = 32
# Steps given to an env without results: for all of its teams to appear, and at most for the behavior to be scored.
USUAL_WAIT = 100
LONGEST_WAIT = 10_000


def score(
    env: Env, behavior: str, team: Mapping[str, Actor], episodes: int, seed: int
) -> dict[str, Any]:
    """How the actor of `behavior` does over `episodes` games, beside the actors that `team` has for other behaviors.

    Where the env has several teams, it plays equally often for each that it can, against random players.
    """
    _meet_sides(env, behavior, seed)
    if behavior not in env.specs:
        raise InputError(
            f"The environment has no behavior {behavior!r} to score; it has {', '.join(env.specs)}."
        )
    random_seats = {name: f"random/{name}" for name in env.specs}
    actors = {**team, **{seat: RandomActor(env.specs[name]) for name, seat in random_seats.items()}}
    own_teams = sorted(number for name, number in env.sides if name == behavior)
    played: list[Episodes] = []
    outcomes: Counter[str] = Counter()
    for place, own in enumerate(own_teams):
        seats = {
            (name, number): name for name, number in env.sides if number == own and name in team
        }
        plan = Plan(actors=actors, seats=random_seats, matchups=[Matchup(seats)])
        share = len(range(place, episodes, len(own_teams)))
        harvest = play(
            env, plan, episodes=share, seed=derive_seed(seed, "seat", own), counted=behavior
        )
        played += [harvest.episodes[behavior]] if behavior in harvest.episodes else []
        outcomes.update(_outcome(game, own) for game in harvest.games if len(game.scores) > 1)
    joined = Episodes.join(played)
    returns = joined.reward + joined.group_reward
    scores: dict[str, Any] = {
        "mean_reward": float(returns.mean()),
        "std_reward": float(returns.std()),
        "mean_length": float(joined.length.mean()),
        "episodes": episodes,
    }
    if len({number for _, number in env.sides}) > 1:
        scores["opponent"] = "random"
    if outcomes:
        scores |= {outcome: outcomes[outcome] for outcome in ("wins", "draws", "losses")}
    return scores


def _meet_sides(env: Env, behavior: str, seed: int) -> None:
    """Reset the env. One without results may announce its sides late, so it is played at random for a while."""
    step = env.reset(seed)
    rng = np.random.default_rng(seed)
    for waited in range(0 if env.reports_results else LONGEST_WAIT):
        if waited >= USUAL_WAIT and behavior in env.specs:
            break
        step = env.step(
            {
                name: RandomActor(env.specs[name]).act(
                    agents.obs, agents.mask, np.zeros((len(agents), 0)), rng
                )[0]
                for name, agents in step.deciding.items()
            }
        )


def _outcome(game: Game, team: int) -> str:
    own = game.scores[team]
    best_other = max(score for other, score in game.scores.items() if other != team)
    return "wins" if own > best_other else "draws" if own == best_other else "losses"


def evaluate_run(
    source: str | Path,
    registry: Registry,
    *,
    name: str | None,
    episodes: int,
    seed: int,
    deterministic: bool,
) -> dict[str, dict[str, Any]]:
    """The scores of each trainer in a run, or of the one in a checkpoint, by name."""
    names: list[str | None] = [*trainer_names(source)] if name is None else []
    scored = [find_checkpoint(source, each) for each in names or [name]]
    results: dict[str, dict[str, Any]] = {saved.name: {"steps": saved.steps} for saved in scored}
    with borrowed_torch(seed), contextlib.ExitStack() as stack:
        for saved in scored:
            if saved.spec is None:
                trainer = load_trainer(source, saved.name)
                if trainer.data_digest() != saved.data_digest:
                    logger.warning(
                        "The data set of %s has changed, so it may be scored on what it saw.",
                        saved.name,
                    )
                results[saved.name] |= {
                    tag: float(value) for tag, value in trainer.evaluate().items()
                }
        if not (online := [saved for saved in scored if saved.spec is not None]):
            return results

        def actor_of(saved: Checkpoint) -> Actor:
            policy = restore_policy(saved, registry)
            policy.deterministic = deterministic
            return policy

        torch.set_num_threads(1)
        config = stored_config(source, registry)
        run = run_of(source)
        context = EnvContext(config=config, copies=min(episodes, MOST_COPIES))
        env = stack.enter_context(
            contextlib.closing(open_env(context, registry, stored_parameters(source, config)))
        )
        for saved in online:
            others = (
                [find_checkpoint(run, other) for other in trainer_names(run) if other != saved.name]
                if run
                else []
            )
            team = {
                other.name: actor_of(other)
                for other in others
                if other.spec and other.name == other.behavior
            }
            scores = score(
                env, saved.behavior, {**team, saved.behavior: actor_of(saved)}, episodes, seed
            )
            if (
                "opponent" in scores
            ):  # A game need not be fair, so say what chance alone gets in the same seats.
                chance = score(
                    env,
                    saved.behavior,
                    {saved.behavior: RandomActor(env.specs[saved.behavior])},
                    episodes,
                    seed,
                )
                scores["random_mean_reward"] = chance["mean_reward"]
            results[saved.name] |= scores
    return results
