"""How often a sweep's 95% interval holds the true value, for normally distributed scores."""

import numpy as np

from sparring.sweep.statistics import bootstrap_interval

SWEEPS = 2000


def coverage(seeds: int, rng: np.random.Generator) -> float:
    """The share of simulated sweeps whose interval holds 0, which is the true value."""
    hits = 0
    for scores in rng.normal(size=(SWEEPS, seeds)):
        low, high = bootstrap_interval(scores)
        if low <= 0 <= high:
            hits += 1
    return hits / SWEEPS


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for seeds in (2, 3, 5, 10, 20):
        print(f"{seeds:2} seeds: {coverage(seeds, rng):.0%}")
