"""How often a sweep's 95% interval holds the true value, for normal scores: python benchmarks/sweep_interval.py."""

import numpy as np

from sparring.sweep.statistics import bootstrap_interval

SWEEPS = 2000

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for seeds in (2, 3, 5, 10, 20):
        low, high = np.array(
            [bootstrap_interval(scores) for scores in rng.normal(size=(SWEEPS, seeds))]
        ).T
        print(f"{seeds:2} seeds: {np.mean((low <= 0) & (high >= 0)):.0%}")
