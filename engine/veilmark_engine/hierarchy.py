"""Making the noisy totals of nested regions add up. This is post-processing, and it lowers their errors."""

from collections.abc import Sequence

import numpy as np

from veilmark_engine.weights import Floats, Ints


def add_up(
    totals: Sequence[Floats], variances: Sequence[Floats], parents: Sequence[Ints]
) -> tuple[list[Floats], list[Floats]]:
    """The least-squares totals in which each parent is the sum of its children, and their variances.

    Levels run from coarse to fine, and their noise is independent. `parents[k]` gives each region of level k + 1 its
    place in level k. The first pass estimates each region from itself and all below it; the second shares out what
    the rest of the tree adds (Hay, Rastogi, Miklau and Suciu 2010).
    """
    estimates, errors = list(totals), list(variances)
    of_children: dict[int, tuple[Floats, Floats]] = {}
    for level in reversed(range(len(parents))):
        summed, error = (
            np.bincount(parents[level], each[level + 1]).astype(np.float64) for each in (estimates, errors)
        )
        trust = error / (error + variances[level])
        estimates[level], errors[level] = summed + trust * (totals[level] - summed), trust * variances[level]
        of_children[level] = summed, error
    for level, parent in enumerate(parents):
        summed, error = of_children[level]
        part = errors[level + 1] / error[parent]
        estimates[level + 1] = estimates[level + 1] + part * (estimates[level] - summed)[parent]
        errors[level + 1] = errors[level + 1] * (1 - part) + part**2 * errors[level][parent]
    return estimates, errors
