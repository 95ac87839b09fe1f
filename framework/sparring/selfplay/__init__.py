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

__all__ = [
    "Candidate",
    "GameTree",
    "GhostController",
    "GhostTrainer",
    "Measurement",
    "Player",
    "Rating",
    "Standings",
    "Table",
    "Tally",
    "build_opponent",
    "fit_ratings",
    "play_match",
    "read_standings",
]
