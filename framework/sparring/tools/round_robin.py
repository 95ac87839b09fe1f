"""The matches of a tournament, and their results as plain data."""

import itertools
import logging
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sparring.envs import Env
from sparring.seeds import derive_seed
from sparring.selfplay import Player, Rating, Table, Tally, fit_ratings
from sparring.selfplay.measuring.match import OPPONENT, PLAYER, Match
from sparring.selfplay.measuring.placings import against_par
from sparring.tools.mixed_tables import MixedTables

logger = logging.getLogger("sparring")


class RoundRobin:
    """Lets every pair of players play a match, and then, among more than two teams, all together.

    The matches are played and listed in the order of `players`. Their seeds and seats follow the
    order of the names, so that no game depends on how the players were listed.
    """

    def __init__(
        self, env: Env, players: Mapping[str, Player], make_env: Callable[[int], Env]
    ) -> None:
        self._env = env
        self._players = players
        self._matches: dict[tuple[str, str], Match] = {}  # Those that have begun.
        teams = sorted({team for _, team in env.sides})
        self._tables = MixedTables(make_env, teams, players) if len(teams) > 2 else None

    def play(self, games: int, seed: int, opening_moves: int) -> None:
        """Play all matches, each of `games` games."""
        pairs_by_name = list(itertools.combinations(sorted(self._players), 2))
        for number, pair in enumerate(itertools.combinations(self._players, 2), 1):
            logger.info("Match %d of %d: %s against %s", number, len(pairs_by_name), *pair)
            first, second = sorted(pair)
            match = Match(self._env, self._players[first], self._players[second])
            self._matches[pair] = match
            match_seed = derive_seed(seed, "match", 1 + pairs_by_name.index((first, second)))
            match.play(games, match_seed, opening_moves)
            # If the process is killed, the log is all that is left.
            logger.info("  %s scored %.1f%%.", pair[0], 100 * _total(pair, match).score)
        if self._tables:
            self._tables.play(games, seed, opening_moves)

    def results(self) -> dict[str, Any]:
        """The `finished`, `players` and `matches` of `sparring tournament --json`, so far."""
        table = Table()
        accounts = []
        for pair, match in self._matches.items():
            total = _total(pair, match)
            # A part of a match is not balanced over the seats, and holds the shorter games.
            if match.finished:
                table.add(*pair, total)
            if total.games:
                accounts.append(_account(pair, match))

        finished = sum(account["finished"] for account in accounts)
        tables = self._tables
        rated = Table(table.rows())
        if tables and tables.finished:
            for pair, tally in tables.duels.items():
                rated.add(*pair, tally)
        players = _ranking(table, rated, list(self._players))
        if tables and tables.finished:
            for row in players:
                row["table"] = against_par(tables.placings[row["name"]], len(tables.teams))

        all_matches = finished == math.comb(len(self._players), 2)
        return {
            "finished": all_matches and (tables is None or tables.finished),
            "players": players,
            "matches": accounts,
        }


def _total(pair: tuple[str, str], match: Match) -> Tally:
    """The match as the first of `pair` saw it."""
    total = sum(match.tallies[PLAYER].values(), Tally())
    return total if pair[0] < pair[1] else total.flipped()


def _account(pair: tuple[str, str], match: Match) -> dict[str, Any]:
    player, opponent = pair
    owners = (PLAYER, OPPONENT) if player < opponent else (OPPONENT, PLAYER)
    by_team = match.tallies[owners[0]]
    account = {
        "player": player,
        "opponent": opponent,
        "finished": match.finished,
        **_tally_fields(_total(pair, match)),
        "seats": [{"team": team, **_tally_fields(tally)} for team, tally in by_team.items()],
    }
    if len(by_team) > 2:
        for key, owner in zip(("player_alone", "opponent_alone"), owners, strict=True):
            account[key] = against_par(match.placings[owner], len(by_team))
    return account


def _ranking(table: Table, rated: Table, entrants: Sequence[str]) -> list[dict[str, Any]]:
    """A row for each entrant, the strongest first. Those without a rating come last.

    The counts are those of the matches in `table`, and the ratings are fitted to `rated`.
    """
    ratings = fit_ratings(rated, entrants[0])

    def place(name: str) -> tuple[float, str]:
        # Equal entrants go by name. The fit is exact to less than the rounding.
        elo = round(ratings[name].elo, 2) if name in ratings else -math.inf
        return -elo, name

    rows = []
    for name in sorted(entrants, key=place):
        total = sum((table[name, other] for other in sorted(entrants)), Tally())
        rows.append({"name": name, **_rating_fields(ratings.get(name)), **_tally_fields(total)})
    return rows


def _rating_fields(rating: Rating | None) -> dict[str, float | None]:
    if rating is None:
        return {"rating": None, "rating_low": None, "rating_high": None}
    return {"rating": rating.elo, "rating_low": rating.low, "rating_high": rating.high}


def _tally_fields(tally: Tally) -> dict[str, Any]:
    counts = {
        "games": tally.games,
        "wins": tally.wins,
        "draws": tally.draws,
        "losses": tally.losses,
    }
    low, high = tally.interval()
    means = {"score": tally.score, "score_low": low, "score_high": high, "margin": tally.margin}
    if not tally.games:
        return counts | dict.fromkeys(means, None)
    return counts | means
