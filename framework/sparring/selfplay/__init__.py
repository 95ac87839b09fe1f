"""Self-play: the league that picks opponents, and the measurements that say whether it works."""

from sparring.selfplay.controller import GhostController
from sparring.selfplay.ghost import GhostTrainer
from sparring.selfplay.matchmakers import Candidate
from sparring.selfplay.measuring.exploitability import GameTree
from sparring.selfplay.measuring.match import Player, play_match
from sparring.selfplay.measuring.ratings import Rating, fit_ratings
from sparring.selfplay.measuring.standings import Measurement, Standings, read_standings
from sparring.selfplay.measuring.table import Table, Tally
from sparring.selfplay.opponents import build_opponent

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
