"""Self-play: the league that picks opponents, and the measurements that say whether it works.

A league is all the trainers of a run that have a `self_play` section, together with their frozen
snapshots and fixed opponents. Start reading at `GhostTrainer` in `ghost.py`, which wraps one
trainer, and go on to `GhostController` in `controller.py`, which decides who plays whom. The
`opponents` package builds the players that do not learn, and `measuring` rates the agent in games
apart from training.
"""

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
