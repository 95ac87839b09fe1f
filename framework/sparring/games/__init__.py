"""Games whose positions can be copied and played on, which is what a search needs.

Start with `simulator`, the batched protocol that every search is written against. The other modules
serve a game that is a plain class. `rules` starts such games and checks each of their answers,
`plain` is their simulator, and `check` looks for faults that only show over whole games, with
`sight` and `symmetry_check`. `uct` is
the tree search with random rollouts that measures agents in them. Nothing here imports torch.
"""

from sparring.games.check import GameReport, check_game
from sparring.games.simulator import OVER, Positions, Simulator, Symmetry

__all__ = ["OVER", "GameReport", "Positions", "Simulator", "Symmetry", "check_game"]
