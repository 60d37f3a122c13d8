"""Choosing among caps whose errors have been estimated."""

import numpy as np

from veilmark_engine.weights import Floats

# An earlier period's cap is kept unless its expected error is this many times the best cap's.
_STILL_FITS = 1.4


def best_cap(caps: Floats, errors: Floats, earlier: float | None) -> float:
    """The cap with the least expected error, or an earlier period's if it still fits, which steadies a series."""
    if earlier is not None and (errors[caps == earlier] <= _STILL_FITS * errors.min()).any():
        return earlier
    return float(caps[np.argmin(errors)])


def scenario_generator() -> np.random.Generator:
    """For drawing scenarios from what is already noisy. It adds no privacy noise, so it may have a seed."""
    return np.random.default_rng(0)
