"""Scoring a policy by playing, both during a run and after it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sparring.envs import Env
from sparring.errors import InputError
from sparring.seeds import derive_seed
from sparring.selfplay import Tally
from sparring.specs import Actor
from sparring.training import Episodes, Matchup, Plan, RandomActor, play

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
    teams, they play equally often for each that they can, against random players. Wins, draws and
    losses are counted as in a match.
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
    has_winners = env.reports_results and len({team_id for _, team_id in env.sides}) > 1

    played: list[Episodes] = []
    tally = Tally()
    for index, own_id in enumerate(own_team_ids):
        own_names = [name for name, team_id in env.sides if team_id == own_id and name in team]
        matchup = Matchup({(name, own_id): name for name in own_names})
        plan = Plan(actors=actors, seats=random_seats, matchups=[matchup])
        share = len(range(index, episodes, len(own_team_ids)))
        seat_seed = derive_seed(seed, "seat", own_id)
        harvest = play(env, plan, episodes=share, seed=seat_seed, counted=behavior)

        if behavior in harvest.episodes:
            played.append(harvest.episodes[behavior])
        if has_winners:
            results = [game.scores for game in harvest.games if len(game.scores) > 1]
            games_cut = share - len(harvest.games)
            tally += Tally.of(results, own_id) + Tally(draws=games_cut)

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
    if tally.games:
        counts = {"wins": tally.wins, "draws": tally.draws, "losses": tally.losses}
        scores |= {name: _int_if_whole(count) for name, count in counts.items()}
    return scores


def _wait_for_sides(env: Env, behavior: str, seed: int) -> None:
    """Reset the env. One without results may announce its sides late, so play it for a while."""
    step = env.reset(seed)
    if env.reports_results:
        return
    rng = np.random.default_rng(derive_seed(seed, "waiting"))
    for waited in range(LONGEST_WAIT):
        if waited >= USUAL_WAIT and behavior in env.specs:
            return
        actions = {}
        for name, agents in step.deciding.items():
            actor = RandomActor(env.specs[name])
            no_memory = np.zeros((len(agents), 0))
            actions[name], _, _ = actor.act(agents.obs, agents.mask, no_memory, rng)
        step = env.step(actions)


def _int_if_whole(count: float) -> float:
    return int(count) if count.is_integer() else count
