"""The interquartile mean over seeds, and its bootstrap interval."""

import numpy as np

RESAMPLES = 10_000


def interquartile_mean(scores: np.ndarray) -> np.ndarray:
    """Over the last axis: the mean without the lowest and the highest quarter, each rounded down."""
    count = scores.shape[-1]
    return np.sort(scores)[..., count // 4 : count - count // 4].mean(-1)


def bootstrap_interval(scores: np.ndarray, resamples: int = RESAMPLES) -> tuple[float, float]:
    """The central 95% of the interquartile means of `scores` [seeds] drawn with replacement. Always the same draws."""
    drawn = np.random.default_rng(0).choice(np.sort(scores), (resamples, len(scores)))
    low, high = np.percentile(interquartile_mean(drawn), (2.5, 97.5))
    return float(low), float(high)
