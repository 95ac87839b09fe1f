"""Spaces the five levels evenly, by letting ways to play meet one another."""

import itertools
import logging
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sparring.running.trained.levels.level import FULL_STRENGTH, LEVELS, Level
from sparring.running.trained.levels.matches import play_matches
from sparring.running.trained.levels.stored_game import StoredGame
from sparring.selfplay import Player, Table, Tally, fit_ratings
from sparring.training import Matchup, Plan
from sparring.training.collection.evaluation import MAX_EPISODE_STEPS, Waves

logger = logging.getLogger("sparring")

COPIES = 256
LARGEST_STEP = 230  # In Elo points. The stronger level then scores 79%.
LEAST_DROP = 1.0  # From one candidate to the next, so that equals are still told apart.
# The moves of one match, and the least and the most games for them.
MATCH_MOVES, MATCH_GAMES = 12_000, (128, 1500)
SEARCH_MATCH_MOVES, SEARCH_MATCH_GAMES = 4000, (48, 1000)
FARTHEST_PAIR = 2  # How many places apart two candidates may be, and still play.


class Habits(NamedTuple):
    """What the network's own games are like."""

    mean_moves: float
    stakes_vary: bool  # Whether it matters by how much a game is won.


def calibrate(game: StoredGame) -> dict[int, Level]:
    """Play the matches, which are the same for the same weights, and return each level."""
    game.require_rivals("A level below full strength")
    candidates = game.candidates
    players = dict(enumerate([*map(game.player, candidates), game.random_player()]))
    searching = sum(bool(level.search_share) for level in candidates)
    searched_pairs = [(stronger, stronger + 1) for stronger in range(searching)]
    other_pairs = [
        (stronger, weaker)
        for stronger, weaker in itertools.combinations(range(searching, len(players)), 2)
        if weaker - stronger <= FARTHEST_PAIR
    ]

    logger.info("Calibrating the levels of %s. That is done once, in up to a minute.", game.source)
    with game.for_many_games(COPIES) as env:
        habits = observe_habits(env, game.player(Level(temperature=1.0)))
        tallies = play_matches(env, players, other_pairs, games_of_a_match(habits, False), seed=1)
        tallies |= play_matches(
            env, players, searched_pairs, games_of_a_match(habits, True), seed=2
        )
    table = Table()
    for (stronger, weaker), tally in tallies.items():
        table.add(str(stronger), str(weaker), _by_stakes(tally) if habits.stakes_vary else tally)

    ratings = fit_ratings(table, anchor="0")
    return spaced_levels(candidates, [ratings[str(index)].elo for index in range(len(players))])


def spaced_levels(candidates: Sequence[Level], ratings: Sequence[float]) -> dict[int, Level]:
    """Levels at equal distances from the first candidate, with room for one more above random.

    Args:
        candidates: Ways to play, from full strength down.
        ratings: The Elo rating of each, and then that of random play.
    """
    drops = np.maximum.accumulate(ratings[0] - np.array(ratings, float))
    drops += LEAST_DROP * np.arange(len(drops))
    *candidate_drops, random_drop = drops
    step = min(LARGEST_STEP, random_drop / len(LEVELS), candidate_drops[-1] / (len(LEVELS) - 1))

    levels = {}
    for number in LEVELS:
        drop = step * (FULL_STRENGTH - number)
        temperature = np.interp(drop, candidate_drops, [each.temperature for each in candidates])
        share = np.interp(drop, candidate_drops, [each.search_share for each in candidates])
        levels[number] = Level(round(float(temperature), 3), round(float(share), 3))
    return levels


def observe_habits(env: Any, player: Player) -> Habits:
    """Let a player that does not search play itself in a few games."""
    seats = {side: side[0] for side in env.sides}
    waves = Waves(env, Plan(actors=player, matchups=[Matchup(seats)]), COPIES, seed=0)
    waves.play_all(MAX_EPISODE_STEPS)
    moves = sum(int(each.length.sum()) for found in waves.episodes.values() for each in found)
    leads = {max(each.scores.values()) - min(each.scores.values()) for each in waves.games}
    # Among more than two, the lead also varies with how many share a win.
    are_shares = all(math.isclose(sum(each.scores.values()), 1) for each in waves.games)
    return Habits(max(1.0, moves / COPIES), len(leads - {0}) > 1 and not are_shares)


def games_of_a_match(habits: Habits, searches: bool) -> int:
    """As many as take about the same work in a long game as in a short one."""
    if searches:
        return int(np.clip(SEARCH_MATCH_MOVES / habits.mean_moves, *SEARCH_MATCH_GAMES))
    return int(np.clip(MATCH_MOVES / habits.mean_moves, *MATCH_GAMES))


def _by_stakes(tally: Tally) -> Tally:
    """The wins and losses that would give the same mean margin, if all had the same stake."""
    stake = math.sqrt(tally.squared_margins / tally.games)
    score = 0.5 + tally.margin / (2 * stake) if stake else 0.5
    return Tally(wins=score * tally.games, losses=(1 - score) * tally.games)
