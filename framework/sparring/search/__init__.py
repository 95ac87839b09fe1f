"""Tree search guided by a network, for many games side by side.

Start with `forest`, whose `search` grows one tree for each position. The trees are the arrays of
`layout`, which the compiled code of `selection` and `backup` walks. `selfplay_search` is the actor
that a trainer learns from, and `pool` gives it further processes. `player` searches at play time.
`evaluators` has the networks that judge a leaf. Only a search that runs needs Numba.
"""

from sparring.search.evaluators import ValuedPolicy
from sparring.search.selfplay_search import GumbelSearch

__all__ = ["GumbelSearch", "ValuedPolicy"]
