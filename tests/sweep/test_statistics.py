import numpy as np
import pytest

from sparring.sweep.statistics import bootstrap_interval, interquartile_mean


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([5], 5),
        ([1, 2, 6], 3),
        ([1000, 2, 4, -50], 3),
        ([0, 1, 2, 6, 99], 3),
        ([0, 0, 1, 2, 3, 4, 90, 99], 2.5),
    ],
)
def test_the_interquartile_mean_drops_a_quarter_at_each_end(scores, expected):
    assert interquartile_mean(np.array(scores, float)) == expected


def test_the_interval_is_that_of_the_resampled_means():
    # Of three draws from 0, 0 and 3, all are 0 with probability 8/27, and all are 3 with 1/27.
    # Both are above 2.5%.
    assert bootstrap_interval(np.array([0.0, 3.0, 0.0])) == (0, 3)

    # The IQM of normal scores has a variance of 1.195 / seeds.
    normal = np.random.default_rng(0).normal(size=400)
    low, high = bootstrap_interval(normal, 2000)
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(1.195 / 400), rel=0.15)
