"""The interquartile mean over seeds, and its bootstrap interval."""

import numpy as np

RESAMPLES = 10_000


def interquartile_mean(scores: np.ndarray) -> np.ndarray:
    """Average `[..., seeds]` to `[...]`, without the lowest and the highest quarter.

    A quarter is rounded down, so with fewer than four seeds this is the plain mean.
    """
    count = scores.shape[-1]
    quarter = count // 4
    middle = np.sort(scores)[..., quarter : count - quarter]
    return middle.mean(-1)


def bootstrap_interval(scores: np.ndarray, resamples: int = RESAMPLES) -> tuple[float, float]:
    """Estimate a 95% interval for the interquartile mean of `scores`, of the shape `[seeds]`.

    The scores are drawn with replacement, and the interval is the central 95% of those samples'
    interquartile means. The same scores, in any order, always give the same interval.
    """
    rng = np.random.default_rng(0)
    samples = rng.choice(np.sort(scores), (resamples, len(scores)))
    low, high = np.percentile(interquartile_mean(samples), (2.5, 97.5))
    return float(low), float(high)
