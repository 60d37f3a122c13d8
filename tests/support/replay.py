"""The exact privacy loss of one run of a mechanism whose only private step is `measure`."""

from fractions import Fraction

import numpy as np
import pytest

from veilmark_engine import noise


def quick_noise(values, sensitivity, budget):
    """Noise of the right size from NumPy, for tests of what is done with it."""
    drawn = np.random.Generator(np.random.PCG64()).laplace(
        0, noise.deviation(sensitivity, budget) / 2**0.5, values.shape
    )
    return values + drawn.clip(-(2**62), 2**62).astype(np.int64)


def losses(mechanism, first, second):
    """Run on `first`, then on `second` with the same noisy answers. Each step's most loss, and the ε that it paid."""
    steps, found = [], []

    def record(values, sensitivity, budget):
        steps.append((values, sensitivity, budget, quick_noise(values, sensitivity, budget)))
        return steps[-1][-1]

    def replay(values, sensitivity, budget):
        before, *terms, answer = steps[len(found)]
        assert (terms, before.shape) == ([sensitivity, budget], values.shape)
        found.append((Fraction(int(np.abs(values - before).sum()), sensitivity) * budget.amount, budget.amount))
        return answer

    for data, measure in ((first, record), (second, replay)):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(noise, "measure", measure)
            patch.setattr(np.random, "default_rng", lambda: np.random.Generator(np.random.PCG64(0)))
            mechanism(data)
    assert len(found) == len(steps)
    return found
