"""Scoring a policy by playing, both during a run and after it."""

from typing import Any

import numpy as np

from sparring.envs import Env
from sparring.envs.spaces.native import same_actions
from sparring.errors import InputError
from sparring.seeds import derive_seed
from sparring.selfplay import Player, Tally
from sparring.selfplay.measuring.placings import Placings, against_par
from sparring.specs import BehaviorSpec
from sparring.training import Episodes, Matchup, Plan, RandomActor, play

MOST_COPIES = 32
# An env without results gets this many steps for all of its teams to appear,
USUAL_WAIT = 100
# and at most this many for the behavior that is to be scored.
LONGEST_WAIT = 10_000


def score(env: Env, behavior: str, team: Player, episodes: int, seed: int) -> dict[str, Any]:
    """How the actor of `behavior` does in `play_games`, as `evaluate --json` prints it."""
    played, tally, placings = play_games(env, behavior, team, episodes, seed)
    returns = played.reward + played.group_reward
    scores: dict[str, Any] = {
        "mean_reward": float(returns.mean()),
        "std_reward": float(returns.std()),
        "mean_length": float(played.length.mean()),
        "episodes": episodes,
    }
    if (rate := success_rate(played)) is not None:
        scores["success_rate"] = rate
    if len({team_id for _, team_id in env.sides}) > 1:
        scores["opponent"] = "random"
    if tally.games:
        counts = {"wins": tally.wins, "draws": tally.draws, "losses": tally.losses}
        scores |= {name: _int_if_whole(count) for name, count in counts.items()}
    if placings:
        scores["table"] = against_par(placings, len({team_id for _, team_id in env.sides}))
    return scores


def success_rate(episodes: Episodes) -> float | None:
    """The share of successes, or None if no episode said. One that did not say has failed."""
    if np.isnan(episodes.success).all():
        return None
    return float(np.nan_to_num(episodes.success).mean())


def why_unfit(env: Env, behavior: str, spec: BehaviorSpec) -> str | None:
    """Say why a policy that was trained on `spec` cannot play this env, if it cannot."""
    _wait_for_sides(env, behavior, seed=0)
    if behavior not in env.specs:
        return f"it has no behavior {behavior!r}, only {', '.join(env.specs)}"
    theirs = env.specs[behavior]

    observations = [_describe_observations(each) for each in (theirs, spec)]
    if observations[0] != observations[1]:
        return f"its observations are {observations[0]}, and the agent's {observations[1]}"
    if theirs.actions != spec.actions:
        return f"its actions are {theirs.actions}, and the agent's {spec.actions}"
    if theirs.native and spec.native:
        names = [[part.name for part in each.observations] for each in (theirs, spec)]
        if names[0] != names[1]:
            return f"its observations are named {names[0]}, and the agent's {names[1]}"
        if not same_actions(theirs.native["action"], spec.native["action"]):
            return "its actions have other bounds or another layout than the agent's"
    return None


def play_games(
    env: Env, behavior: str, team: Player, episodes: int, seed: int
) -> tuple[Episodes, Tally, dict[int, Placings]]:
    """Play this many games, and return the episodes and the results of the actor of `behavior`.

    `team` holds that actor and those of its teammates, by behavior. Where the env has several
    teams, they play equally often for each that they can, against random players. Wins, draws and
    losses are counted as in a match. Among more than two teams, there are also placings by team.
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
    teams = {team_id for _, team_id in env.sides}
    has_winners = env.reports_results and len(teams) > 1

    played: list[Episodes] = []
    tally = Tally()
    placings = {}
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
            if len(teams) > 2:
                level = dict.fromkeys(teams, 0.0)
                placings[own_id] = Placings.of(results + [level] * games_cut, own_id)
    return Episodes.join(played), tally, placings


def _describe_observations(spec: BehaviorSpec) -> str:
    return ", ".join(f"{part.dtype} {list(part.shape)}" for part in spec.observations)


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
