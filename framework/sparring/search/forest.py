"""Grows one search tree for each of many positions, with one network call for all their leaves."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from sparring.errors import InputError
from sparring.games.simulator import OVER, Positions, Simulator
from sparring.importing import require
from sparring.search.evaluators import Evaluator
from sparring.search.layout import NONE, new_trees, with_room

# Every node keeps a position, so this bounds the memory of one search.
MOST_NODES = 200_000


def load_kernels() -> ModuleType:
    """The compiled code, or a TrainerConfigError that says what to install."""
    require("numba", "A search", "sparring[games]")
    from sparring.search import kernels

    return kernels


def warm_up_kernels() -> None:
    """Run the kernels of a search at play time once, on no trees."""
    kernels = load_kernels()
    trees = new_trees(0, players=1, low=0, high=1)
    numbers = np.empty((0, 1), np.float32)
    indices = np.empty(0, np.int64)
    kernels.add_nodes(trees, 0, 0, indices, numbers.astype(bool), numbers, numbers, numbers)
    kernels.attach_leaves(trees, kernels.select_puct(trees), 0, indices.astype(bool), indices)


class Forest:
    """The trees of some positions. A simulation is one of the kernels' `select`s, and then `grow`.

    Args:
        states: The roots. They are left unchanged.
        simulator: Plays the moves that are tried.
        evaluator: Judges the positions that they lead to.
        rng: The source of chance within the search. It must not be the real game's.
        simulations: About how many are to come, so that the arrays need not grow.

    Attributes:
        trees: The arrays.
        states: The simulator's state of each node.
        actions: How many different moves the game has.
        root_edges: How many edges the roots have together. They are the first edges.

    Raises:
        InputError: One of the games is over.
    """

    def __init__(
        self,
        states: Sequence[Any],
        simulator: Simulator,
        evaluator: Evaluator,
        rng: np.random.Generator,
        simulations: int,
    ) -> None:
        self._kernels = load_kernels()
        self._simulator = simulator
        self._evaluator = evaluator
        self._rng = rng
        self.states: list[Any] = []
        self._edge_count = 0

        roots = simulator.describe(states)
        if (roots.player == OVER).any():
            raise InputError("The game is over, so nobody is to move.")
        self.actions = roots.mask.shape[1]
        self.root_edges = int(np.count_nonzero(roots.mask))
        self.trees = new_trees(len(states), roots.returns.shape[1], *evaluator.return_bounds())
        rounds = 1 + simulations
        self.trees = with_room(self.trees, rounds * len(states), rounds * self.root_edges)
        self._add(roots)

    def grow(self, chosen: np.ndarray) -> None:
        """Play the edges `chosen`, one or NONE for each tree, and back up what they lead to."""
        edges = chosen[chosen != NONE]
        if not len(edges):
            return
        parents = [self.states[node] for node in self.trees.edges["parent"][edges].tolist()]
        actions = self.trees.edges["action"][edges].astype(np.int64)
        leaves = self._simulator.expand(parents, actions, self._rng)

        first_node = len(self.states)
        self._add(leaves)
        keys = _outcome_keys(leaves)
        self._kernels.attach_leaves(self.trees, chosen, first_node, leaves.by_chance, keys)

    def _add(self, positions: Positions) -> None:
        first_node = len(self.states)
        first_edge = self._edge_count
        self.states += positions.states
        self._edge_count += int(np.count_nonzero(positions.mask))
        self.trees = with_room(self.trees, len(self.states), self._edge_count)

        logits, values = self._judge(positions)
        player = positions.player
        self._kernels.add_nodes(
            self.trees, first_node, first_edge, player, positions.mask, positions.returns,
            logits, values,
        )  # fmt: skip

    def _judge(self, positions: Positions) -> tuple[np.ndarray, np.ndarray]:
        """The evaluator's logits and values of the games that go on."""
        obs = positions.obs
        mask = positions.mask
        goes_on = positions.player != OVER
        if not goes_on.all():
            obs = tuple(part[goes_on] for part in obs)
            mask = mask[goes_on]
        if not len(mask):
            return mask.astype(np.float32), positions.returns[:0]
        return self._evaluator.judge(obs, mask)


def _outcome_keys(leaves: Positions) -> np.ndarray:
    """`[rows]`. For each position that chance has made, a hash of all that a player sees of it."""
    keys = np.zeros(len(leaves.player), np.int64)
    rows = np.flatnonzero(leaves.by_chance)
    if len(rows):
        columns = (*leaves.obs, leaves.mask, leaves.player, leaves.returns)
        table = np.hstack([column[rows].reshape(len(rows), -1) for column in columns], dtype="f4")
        keys[rows] = [hash(row.tobytes()) for row in table]
    return keys
