"""Tree search guided by a network, for many games side by side.

Start with `forest`, which grows one tree for each position. The trees are the arrays of `layout`,
which the compiled code of `kernels` walks, and `evaluators` has the networks that judge a leaf.
`gumbel` is the search of training, `selfplay_search` the actor that uses it, and `pool` that
actor's further processes. `player` searches at play time. Only a search that runs needs Numba.
"""

from sparring.search.evaluators import ValuedPolicy
from sparring.search.player import Analysis, RankedMove
from sparring.search.selfplay_search import GumbelSearch

__all__ = ["Analysis", "GumbelSearch", "RankedMove", "ValuedPolicy"]
