"""Comparing draws with the law that they should follow."""

import numpy as np
from scipy import stats

BY_CHANCE = 1e-9


def fit(counts, probabilities):
    """The p-value of a G-test. Outcomes expected fewer than 20 times are pooled, so that it holds in the far tail."""
    counts = np.ravel(counts)
    expected = np.ravel(probabilities) / np.sum(probabilities) * counts.sum()
    order = np.argsort(expected)
    pooled = max(1, np.count_nonzero(expected < 20), np.searchsorted(np.cumsum(expected[order]), 20) + 1)
    starts = np.append(0, np.arange(pooled, len(order)))
    observed, expected = np.add.reduceat(counts[order], starts), np.add.reduceat(expected[order], starts)
    return stats.power_divergence(observed, expected, lambda_="log-likelihood").pvalue
