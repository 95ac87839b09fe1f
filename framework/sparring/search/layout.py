"""The arrays that hold all the trees of one search.

A node is a position, and an edge is one of its legal moves. The first nodes are the roots, one for
each tree. A node's edges lie side by side. An edge that has been tried leads to one node, or, if
the move involves chance, to a list of the different outcomes that it has had.

A value is a vector with an entry for each player, in the order of their numbers. Each node goes by
its own mover's entry, so nothing depends on who moves after whom.
"""

from typing import NamedTuple

import numpy as np

NONE = -1  # In place of the index of a node or an edge.

NODE = np.dtype(
    [
        ("key", np.int64),  # Equal for two outcomes of a chance move that are the same position.
        ("first_edge", np.int32),
        ("edge_count", np.int32),
        ("player", np.int32),
        ("visits", np.int32),  # Of all its edges.
        ("parent", np.int32),  # The edge that leads here.
        ("sibling", np.int32),  # That edge's next outcome.
        ("draws", np.int32),  # How often chance has given this outcome.
        ("moves_left", np.int32),  # If it is proven: until the game ends under best play.
        ("proven", np.bool_),  # Whether its value is certain.
    ],
    align=True,
)

EDGE = np.dtype(
    [
        ("action", np.int32),
        ("parent", np.int32),  # The node that it starts from.
        ("child", np.int32),  # Its first outcome.
        ("visits", np.int32),
        ("draws", np.int32),  # How often the move has been played by the rules.
        ("logit", np.float32),  # The logarithm of `prior`.
        ("prior", np.float32),  # The network's probability.
        ("q", np.float32),  # The mover's entry of its value.
        ("by_chance", np.bool_),
        ("proven", np.bool_),
    ],
    align=True,
)


class Trees(NamedTuple):
    """The arrays. Each has room for more rows than are in use.

    Attributes:
        nodes: `[nodes]` of `NODE`.
        edges: `[edges]` of `EDGE`.
        guesses: `[nodes, players]`. The network's value of each node, or the game's returns.
        node_values: `[nodes, players]`. What the search makes of each node so far.
        edge_values: `[edges, players]`. The same for each edge that has been tried.
        bounds: `[trees, 2]`. The lowest and the highest return that each tree knows of.
    """

    nodes: np.ndarray
    edges: np.ndarray
    guesses: np.ndarray
    node_values: np.ndarray
    edge_values: np.ndarray
    bounds: np.ndarray


def new_trees(trees: int, players: int, low: float, high: float) -> Trees:
    """Arrays without room for any node, for a game whose returns are known to reach this far."""
    no_values = np.empty((0, players), np.float32)
    bounds = np.tile(np.array([low, high], np.float32), (trees, 1))
    return Trees(np.empty(0, NODE), np.empty(0, EDGE), no_values, no_values, no_values, bounds)


def with_room(trees: Trees, nodes: int, edges: int) -> Trees:
    """The same trees, in arrays of at least these lengths."""
    return Trees(
        nodes=_lengthened(trees.nodes, nodes),
        edges=_lengthened(trees.edges, edges),
        guesses=_lengthened(trees.guesses, nodes),
        node_values=_lengthened(trees.node_values, nodes),
        edge_values=_lengthened(trees.edge_values, edges),
        bounds=trees.bounds,
    )


def _lengthened(array: np.ndarray, length: int) -> np.ndarray:
    if length <= len(array):
        return array
    longer = np.empty((max(length, 2 * len(array)), *array.shape[1:]), array.dtype)
    longer[: len(array)].view(np.uint8)[:] = array.view(np.uint8)  # Records are slow to assign.
    return longer
