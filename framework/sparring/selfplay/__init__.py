"""Self-play: the league that picks opponents, and the measurements that say whether it works."""

from sparring.selfplay.controller import GhostController
from sparring.selfplay.exploitability import GameTree
from sparring.selfplay.ghost import GhostTrainer
from sparring.selfplay.match import Player, play_match
from sparring.selfplay.matchmakers import Candidate
from sparring.selfplay.opponents import build_opponent
from sparring.selfplay.ratings import Rating, fit_ratings
from sparring.selfplay.standings import Measurement, Standings, read_standings
from sparring.selfplay.table import Table, Tally

# Public. The other names above are for the core alone.
__all__ = [
    "Candidate",
    "GhostController",
    "GhostTrainer",
    "Measurement",
    "Rating",
    "Standings",
    "Table",
    "Tally",
    "fit_ratings",
    "read_standings",
]
