"""From noisy marginals to a table of counts. All of this is post-processing."""

import numpy as np

from veilmark_engine.weights import Floats


def project(values: Floats, total: float) -> Floats:
    """The nearest counts that are at least 0 and add up to `total`: subtract one amount from all, and cut at 0."""
    if total <= 0:
        return np.zeros(values.shape)
    falling = np.sort(values, axis=None)[::-1]
    cuts = (np.cumsum(falling) - total) / np.arange(1, falling.size + 1)
    return np.asarray(np.maximum(values - cuts.max(), 0))
