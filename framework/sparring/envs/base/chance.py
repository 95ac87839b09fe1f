"""Seeds the sources of chance that an env's own `reset(seed=...)` does not reach."""

import random
from collections.abc import Iterable
from typing import Any

import numpy as np

from sparring.seeds import derive_seed

# An odd number that spreads a small seed over all 128 bits of a PCG64 generator's state.
_SPREAD = 0x9E3779B97F4A7C15F39CC0605CEDC835


def seed_global_generators(seed: int) -> None:
    """Seed the generators behind `random.random()` and `np.random.rand()`."""
    random.seed(derive_seed(seed, "random"))
    np.random.seed(derive_seed(seed, "numpy"))


class SpaceSeeder:
    """Seeds the generators behind the `sample` of some spaces, which have no parts."""

    def __init__(self, spaces: Iterable[Any]) -> None:
        self._spaces = list({id(space): space for space in spaces}.values())

    def seed(self, seed: int) -> None:
        """Set the states, since the spaces' own `seed` costs as much as a short episode."""
        start = (seed + 1) * _SPREAD % 2**128
        for index, space in enumerate(self._spaces):
            generator = space.np_random.bit_generator
            if not isinstance(generator, np.random.PCG64):  # The env has chosen one of its own.
                continue
            generator.state = {
                "bit_generator": "PCG64",
                "state": {"state": start, "inc": (2 * index + 1) * _SPREAD % 2**128},
                "has_uint32": 0,
                "uinteger": 0,
            }
