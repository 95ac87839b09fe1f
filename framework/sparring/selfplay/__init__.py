"""Self-play: the league that picks opponents, and the measurements that say whether it works."""

from sparring.selfplay.controller import GhostController
from sparring.selfplay.ghost import GhostTrainer
from sparring.selfplay.matchmakers import Candidate

__all__ = ["Candidate", "GhostController", "GhostTrainer"]
