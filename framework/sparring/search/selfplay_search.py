"""The actor that plays for a trainer which learns from its own search."""

import itertools
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sparring.cores import usable_cores
from sparring.games.simulator import Simulator
from sparring.search.evaluators import ValuedPolicy
from sparring.search.forest import load_kernels
from sparring.search.gumbel import Findings, gumbel_search, join_findings
from sparring.specs import Actions

if TYPE_CHECKING:
    from sparring.search.pool import SearchPool, Share

LEAST_SHARE = 8  # Positions. Fewer are not worth sending to another process.


class GumbelSearch:
    """A `NativeActor` that searches before each move, and records what it found.

    The search is that of Danihelka et al. (2022). It draws up to 16 moves by their logits and
    Gumbel noise, and shares the simulations among them by sequential halving. So it explores, and
    yet improves on the network's policy with only a few simulations.

    Each decision has three columns. `search_policy` `[actions]` is the improved policy,
    `search_value` `[players]` is its value by the players' numbers, and `player` is the mover.

    Args:
        network: Judges the leaves. Its present weights are used at each call.
        simulator: The game's rules, from the env's `simulator()`.
        simulations: How many each move gets.
        workers: Into how many shares the positions are split. Each is searched in a process of its
            own, as far as there are cores. One of them is this process. None is one for each core.

    Raises:
        TrainerConfigError: Numba is not installed.
    """

    def __init__(
        self, network: ValuedPolicy, simulator: Simulator, simulations: int, workers: int | None = 1
    ) -> None:
        load_kernels()
        self._network = network
        self._simulator = simulator
        self._simulations = simulations
        self._shares = workers or usable_cores()
        self._processes = min(self._shares, usable_cores()) if os.name == "posix" else 1
        self._pool: SearchPool | None = None

    def __getstate__(self) -> dict[str, Any]:
        # A copy, as on Ray, has been given one core.
        return {**vars(self), "_processes": 1, "_pool": None}

    def choose(
        self, views: Sequence[Any], mask: np.ndarray | None, rng: np.random.Generator
    ) -> Actions:
        """Search each position, and pick a move.

        Args:
            views: The positions, from the env's `native_view`. They are left unchanged.
            mask: Not used, since the simulator knows the legal moves.
            rng: Gives the seeds of the search's own generators.

        Returns:
            The moves, with their columns.

        Raises:
            EnvError: The game's code failed, or a worker died.
        """
        count = max(1, min(self._shares, len(views) // LEAST_SHARE))
        ends = [len(views) * share // count for share in range(count + 1)]
        seeds = rng.integers(2**63, size=count).tolist()
        parts = [views[start:end] for start, end in itertools.pairwise(ends)]
        found = join_findings(self._search_all(list(zip(parts, seeds, strict=True))))

        columns = {
            "search_policy": found.policy,
            "search_value": found.value,
            "player": found.player,
        }
        return Actions(np.empty((len(views), 0), np.float32), found.action[:, None], columns)

    def close(self) -> None:
        """End the further processes. A later search starts them again."""
        if self._pool is not None:
            self._pool.close()
        self._pool = None

    def _search_all(self, shares: list["Share"]) -> list[Findings]:
        if self._processes == 1 or len(shares) == 1:
            return [self._search_here(share) for share in shares]

        from sparring.search.pool import SearchPool  # It needs a POSIX system.

        if self._pool is None:
            self._pool = SearchPool(self._processes - 1, self._simulator, self._network)
        count = self._processes
        ends = [len(shares) * process // count for process in range(count + 1)]
        *theirs, ours = [shares[start:end] for start, end in itertools.pairwise(ends)]
        try:
            self._pool.send(theirs, self._simulations)
            found_here = [self._search_here(share) for share in ours]
            return [*itertools.chain(*self._pool.receive()), *found_here]
        except BaseException:
            self.close()  # A worker may still owe an answer.
            raise

    def _search_here(self, share: "Share") -> Findings:
        states, seed = share
        return gumbel_search(states, self._simulator, self._network, self._simulations, seed)
