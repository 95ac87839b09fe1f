import numpy as np

from sparring.stats import Histogram


def test_a_histogram_does_not_grow_with_its_values():
    histogram = Histogram()
    histogram.add(np.linspace(1, 2, 10_000))
    assert len(histogram.counts) == 9  # 1.1 ** 8 is the first edge above 2.
    assert histogram.counts.total() == 10_000
