"""Scoring a policy by playing, both during a run and after it."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from sparring.envs import Env
from sparring.errors import InputError
from sparring.seeds import derive_seed
from sparring.specs import Actor
from sparring.training import Episodes, Game, Matchup, Plan, RandomActor, play

MOST_COPIES = 32
# An env without results gets this many steps for all of its teams to appear,
USUAL_WAIT = 100
# and at most this many for the behavior that is to be scored.
LONGEST_WAIT = 10_000


def score(
    env: Env, behavior: str, team: Mapping[str, Actor], episodes: int, seed: int
) -> dict[str, Any]:
    """How the actor of `behavior` does over `episodes` games.

    `team` holds that actor and those of its teammates, by behavior. Where the env has several
    teams, they play equally often for each that they can, against random players.
    """
    _wait_for_sides(env, behavior, seed)
    if behavior not in env.specs:
        raise InputError(
            f"The environment has no behavior {behavior!r} to score; it has {', '.join(env.specs)}."
        )
    random_seats = {name: f"random/{name}" for name in env.specs}
    random_actors = {seat: RandomActor(env.specs[name]) for name, seat in random_seats.items()}
    actors = {**team, **random_actors}
    own_team_ids = sorted(team_id for name, team_id in env.sides if name == behavior)

    played: list[Episodes] = []
    outcomes: Counter[str] = Counter()
    for index, own_id in enumerate(own_team_ids):
        own_names = [name for name, team_id in env.sides if team_id == own_id and name in team]
        matchup = Matchup({(name, own_id): name for name in own_names})
        plan = Plan(actors=actors, seats=random_seats, matchups=[matchup])
        share = len(range(index, episodes, len(own_team_ids)))
        seat_seed = derive_seed(seed, "seat", own_id)
        harvest = play(env, plan, episodes=share, seed=seat_seed, counted=behavior)

        if behavior in harvest.episodes:
            played.append(harvest.episodes[behavior])
        outcomes.update(_outcome(game, own_id) for game in harvest.games if len(game.scores) > 1)

    joined = Episodes.join(played)
    returns = joined.reward + joined.group_reward
    scores: dict[str, Any] = {
        "mean_reward": float(returns.mean()),
        "std_reward": float(returns.std()),
        "mean_length": float(joined.length.mean()),
        "episodes": episodes,
    }
    if len({team_id for _, team_id in env.sides}) > 1:
        scores["opponent"] = "random"
    if outcomes:
        scores |= {outcome: outcomes[outcome] for outcome in ("wins", "draws", "losses")}
    return scores


def _wait_for_sides(env: Env, behavior: str, seed: int) -> None:
    """Reset the env. One without results may announce its sides late, so play it for a while."""
    step = env.reset(seed)
    if env.reports_results:
        return
    rng = np.random.default_rng(seed)
    for waited in range(LONGEST_WAIT):
        if waited >= USUAL_WAIT and behavior in env.specs:
            return
        actions = {}
        for name, agents in step.deciding.items():
            actor = RandomActor(env.specs[name])
            no_memory = np.zeros((len(agents), 0))
            actions[name], _, _ = actor.act(agents.obs, agents.mask, no_memory, rng)
        step = env.step(actions)


def _outcome(game: Game, team_id: int) -> str:
    own = game.scores[team_id]
    best_other = max(points for other, points in game.scores.items() if other != team_id)
    if own > best_other:
        return "wins"
    return "draws" if own == best_other else "losses"
