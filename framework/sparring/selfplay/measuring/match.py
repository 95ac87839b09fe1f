"""A match between two players, with the seats balanced."""

import logging
import math
from collections.abc import Mapping
from typing import TypeAlias

from sparring.envs import Env
from sparring.errors import InputError
from sparring.seeds import derive_seed
from sparring.selfplay.measuring.placings import Placings
from sparring.selfplay.measuring.table import Tally
from sparring.specs import Actor, NativeActor
from sparring.training import Matchup, Plan
from sparring.training.collection.evaluation import MAX_EPISODE_STEPS, Waves

logger = logging.getLogger("sparring")

MAX_COPIES = 64
# The two in a match.
PLAYER = "player"
OPPONENT = "opponent"

# Someone who can take any side of a game: an actor for each behavior.
Player: TypeAlias = Mapping[str, Actor | NativeActor]


def copies_for(games_per_team: int) -> int:
    """How many copies of an env to play a match on, so that few of them stand idle."""
    games_per_copy = math.ceil(games_per_team / MAX_COPIES)
    return math.ceil(games_per_team / games_per_copy)


def seating_count(teams: int) -> int:
    """In how many ways a match seats its two players. Each way gets equally many games."""
    return teams if teams <= 2 else 2 * teams


def play_match(
    env: Env, player: Player, opponent: Player, *, games: int, seed: int, opening_moves: int = 0
) -> dict[int, Tally]:
    """Let `player` take each team in turn, and `opponent` all the others.

    Among more than two teams it may pay to be the odd one, so `opponent` then takes each team in
    turn as well. A game that has not ended after 10,000 steps is a draw.

    Args:
        env: Where to play. It is reset.
        player: The player whose results are returned.
        opponent: The other player.
        games: How many to play in all. It is rounded up, so that every seating gets as many.
        seed: Picks the games and the players' random numbers.
        opening_moves: Up to this many random moves open each game.

    Returns:
        The results of `player`, by its team. A game in which it played for several teams is shared
            out over them. Their total is `sum(tallies.values(), Tally())`.

    Raises:
        InputError: The env has only one team, or does not say who won.
    """
    match = Match(env, player, opponent)
    match.play(games, seed, opening_moves)
    return match.tallies[PLAYER]


class Match:
    """The games of `play_match`, which are kept even if the match is stopped.

    Attributes:
        tallies: The results so far of `PLAYER` and of `OPPONENT`, each by the team played for.
        placings: Among more than two teams, how each finished while it sat alone, by its team.
        finished: Whether all games were played.
    """

    def __init__(self, env: Env, player: Player, opponent: Player) -> None:
        self.tallies: dict[str, dict[int, Tally]] = {PLAYER: {}, OPPONENT: {}}
        self.placings: dict[str, dict[int, Placings]] = {PLAYER: {}, OPPONENT: {}}
        self.finished = False
        self._env = env
        self._actors = {f"{PLAYER}/{behavior}": actor for behavior, actor in player.items()}
        self._actors |= {f"{OPPONENT}/{behavior}": actor for behavior, actor in opponent.items()}

    def play(self, games: int, seed: int, opening_moves: int) -> None:
        """Play the match. `play_match` describes the arguments."""
        self._env.reset(seed)
        teams = sorted({team for _, team in self._env.sides})
        if not self._env.reports_results or len(teams) < 2:
            raise InputError(
                "A match needs an environment that has two or more teams and reports who won "
                "each game."
            )
        self.tallies = {owner: dict.fromkeys(teams, Tally()) for owner in self.tallies}
        share = math.ceil(games / seating_count(len(teams)))

        for home in teams:
            self._play_seating(PLAYER, home, share, derive_seed(seed, "team", home), opening_moves)
            if len(teams) > 2:
                other_seed = derive_seed(seed, "opponent's team", home)
                self._play_seating(OPPONENT, home, share, other_seed, opening_moves)
        self.finished = True

    def _play_seating(
        self, single: str, home: int, games: int, seed: int, opening_moves: int
    ) -> None:
        """Play games in which `single` has the team `home`, and the other player has the rest."""
        other = OPPONENT if single == PLAYER else PLAYER
        seats = {}
        for behavior, team in self._env.sides:
            owner = single if team == home else other
            seats[behavior, team] = f"{owner}/{behavior}"
        plan = Plan(actors=self._actors, matchups=[Matchup(seats, opening_moves=opening_moves)])

        waves = Waves(self._env, plan, games, seed)
        try:
            waves.play_all(MAX_EPISODE_STEPS)
        finally:
            level = dict.fromkeys(self.tallies[single], 0.0)
            scores = [game.scores for game in waves.games] + [level] * waves.games_cut
            self.tallies[single][home] += Tally.of(scores, home)
            if len(level) > 2:
                self.placings[single][home] = Placings.of(scores, home)
            for team in level.keys() - {home}:
                self.tallies[other][team] += _share_of_team(scores, team, home, len(level) - 1)
        if waves.games_cut:
            message = "%d games had not ended after %d steps, and count as draws."
            logger.warning(message, waves.games_cut, MAX_EPISODE_STEPS)


def _share_of_team(games: list[Mapping[int, float]], team: int, home: int, teams: int) -> Tally:
    """How one of the `teams` that a player held did against `home`, as its part of those games.

    The parts of all these teams add up to the tally of `home`, flipped.
    """
    duels = Tally.of(({team: scores[team], home: scores[home]} for scores in games), team)
    return Tally(
        wins=duels.wins / teams,
        draws=duels.draws / teams,
        losses=duels.losses / teams,
        margins=duels.margins / teams,
        squared_margins=Tally.of(games, home).squared_margins / teams,
    )
