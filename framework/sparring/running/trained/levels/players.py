"""The actors that play at a level."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import torch

from sparring.games.simulator import Simulator
from sparring.nn import Policy
from sparring.nn.policy import forward_arrays, to_array
from sparring.search.player import NEAR_VALUE, NEAR_VISITS, Analysis, SearchPlayer
from sparring.specs import Actions, Observations

MOST_REMEMBERED = 30_000  # Positions.
# In an opening, a move is nearly as good if its value is this close, as a share of the range. It
# needs few visits, since a search gives nearly all to the network's favourite among equal moves.
OPENING_VALUE = 0.03
OPENING_VISITS = 0.02


class Tempered:
    """An `Actor` that draws from a policy of one discrete branch, made sharper or flatter.

    Args:
        policy: The network.
        temperature: As for a `Level`.
        least_ratio: A move is never drawn if it is less likely than this share of the likeliest.
    """

    def __init__(self, policy: Policy, temperature: float, least_ratio: float = 0.0) -> None:
        self.memory_size = policy.memory_size
        self._policy = policy
        self._temperature = temperature
        self._least_ratio = least_ratio

    def act(
        self,
        obs: Observations,
        mask: np.ndarray | None,
        memory: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[Actions, np.ndarray, np.ndarray]:
        chances, memory = self.chances(obs, mask, memory)
        sums = chances.cumsum(1)
        moves = (sums > rng.random((len(sums), 1)) * sums[:, -1:]).argmax(1)
        log_prob = np.log(chances[np.arange(len(moves)), moves]).astype(np.float32)
        return as_actions(moves), log_prob, memory

    def chances(
        self, obs: Observations, mask: np.ndarray | None, memory: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities `[rows, actions]` with which it moves, and the next memory."""
        with torch.inference_mode():
            distribution, memory = forward_arrays(self._policy, obs, mask, memory)
        logits = to_array(distribution.branches[0]).astype(np.float64)
        if mask is not None:
            logits[~mask] = -np.inf
        logits -= logits.max(1, keepdims=True)
        if self._temperature:
            weights = np.exp(logits / self._temperature) * (np.exp(logits) >= self._least_ratio)
        else:
            weights = np.arange(logits.shape[1]) == logits.argmax(1)[:, None]
        return weights / weights.sum(1, keepdims=True), memory


class Analyses:
    """Searches positions, and takes a position that looks like an earlier one for the same.

    In a small game, and in the openings of any game, that saves nearly all the work.
    """

    def __init__(self, search: SearchPlayer) -> None:
        self.search = search
        self._known: dict[Hashable, Analysis] = {}

    def __call__(self, states: Sequence[Any], rng: np.random.Generator) -> list[Analysis]:
        if not states:
            return []
        if len(self._known) > MOST_REMEMBERED:
            self._known.clear()
        keys = _looks(self.search.simulator, states)
        new = {key: row for row, key in enumerate(keys) if key not in self._known}
        found = self.search.analyze_all([states[row] for row in new.values()], rng)
        self._known.update(zip(new, found, strict=True))
        return [self._known[key] for key in keys]


class Searching:
    """A `NativeActor` that searches before a share of its moves, and otherwise glances.

    Args:
        search: Finds the good moves.
        glance: Plays the moves that are not searched.
        share: The share that are.
        analyses: Stands in for `search`, where many games are to be played.
        is_opening: Whether to draw among more moves, which are still nearly as good as the best.
    """

    def __init__(
        self,
        search: SearchPlayer,
        glance: Tempered,
        share: float,
        analyses: Analyses | None = None,
        is_opening: bool = False,
    ) -> None:
        self._search = search
        self._glance = glance
        self._share = share
        self._analyze = analyses or search.analyze_all
        self._is_opening = is_opening

    def choose(
        self, views: Sequence[Any], mask: np.ndarray | None, rng: np.random.Generator
    ) -> Actions:
        positions = self._search.simulator.describe(views)
        no_memory = np.zeros((len(views), 0), np.float32)
        glanced, _, _ = self._glance.act(positions.obs, positions.mask, no_memory, rng)
        moves = glanced.discrete[:, 0]

        has_choice = positions.mask.sum(1) > 1
        rows = np.flatnonzero(has_choice & (rng.random(len(views)) < self._share))
        analyses = self._analyze([views[row] for row in rows.tolist()], rng)
        for row, analysis in zip(rows, analyses, strict=True):
            good = self._good_moves(analysis)
            moves[row] = good[rng.integers(len(good))]
        return as_actions(moves)

    def _good_moves(self, analysis: Analysis) -> list[int]:
        best = analysis.moves[0]
        if best.value is None or (best.proven and not self._is_opening):
            return [best.action]  # Of the proven wins it is the quickest, so the game ends.
        tried = [(move, move.value) for move in analysis.moves if move.value is not None]
        if best.proven:
            return [move.action for move, value in tried if move.proven and value >= best.value]

        low, high = self._search.return_bounds()
        slack = OPENING_VALUE if self._is_opening else NEAR_VALUE
        least_value = best.value - slack * (high - low)
        least_visits = best.visits * (OPENING_VISITS if self._is_opening else NEAR_VISITS)
        return [
            move.action
            for move, value in tried
            if value >= least_value and move.visits >= least_visits
        ]


def as_actions(moves: np.ndarray) -> Actions:
    """One choice for each row, as `Actions`."""
    return Actions(np.empty((len(moves), 0), np.float32), moves.astype(np.int64)[:, None])


def _looks(simulator: Simulator, states: Sequence[Any]) -> list[Hashable]:
    """For each position, a hash of the mover, its observation and its legal moves."""
    positions = simulator.describe(states)
    columns = (*positions.obs, positions.mask, positions.player)
    return [
        hash(b"".join(column[row].tobytes() for column in columns)) for row in range(len(states))
    ]
