"""One Gumbel search (Danihelka et al., 2022) of some positions, in this process."""

import contextlib
import gc
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from sparring.games.simulator import Simulator
from sparring.search.evaluators import Evaluator
from sparring.search.forest import MOST_NODES, Forest, load_kernels


class Findings(NamedTuple):
    """What a search has found, with a row for each position.

    Attributes:
        action: `[rows]`. The move to play, which is a draw from about `policy`.
        policy: `[rows, actions]`. The network's policy, improved by what its moves led to.
        value: `[rows, players]`. Each player's value under that policy, by the players' numbers.
        player: `[rows]`. The mover.
    """

    action: np.ndarray
    policy: np.ndarray
    value: np.ndarray
    player: np.ndarray


def join_findings(parts: Sequence[Findings]) -> Findings:
    """Put the rows of several searches one after another."""
    return Findings(*map(np.concatenate, zip(*parts, strict=True)))


def gumbel_search(
    states: Sequence[Any], simulator: Simulator, evaluator: Evaluator, simulations: int, seed: int
) -> Findings:
    """Search each position with this many simulations."""
    rng = np.random.default_rng(seed)
    size = max(1, MOST_NODES // simulations)
    parts = []
    for start in range(0, len(states), size):
        with without_garbage_collection():
            forest = Forest(states[start : start + size], simulator, evaluator, rng, simulations)
            parts.append(_search(forest, simulations, rng))
    return join_findings(parts)


def _search(forest: Forest, simulations: int, rng: np.random.Generator) -> Findings:
    kernels = load_kernels()
    noise = rng.gumbel(size=forest.root_edges)
    for simulation in range(simulations):
        forest.grow(kernels.select_gumbel(forest.trees, noise, simulation, simulations))

    action, policy, value = kernels.conclude_gumbel(forest.trees, noise, forest.actions)
    return Findings(action, policy, value, forest.trees.nodes["player"][: len(action)].copy())


@contextlib.contextmanager
def without_garbage_collection() -> Iterator[None]:
    """Each leaf is a few new objects that stay, which the collector would walk over and over."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
