"""The only source of privacy noise. It draws on the operating system's entropy, and nothing seeds it."""

import math
import os
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilmark_engine.accounting import Budget
from veilmark_engine.weights import Floats, Ints

_LOG_LARGEST_MASS = 20.0  # so that a row of up to 10¹⁰ masses adds up within 64 bits


def measure(values: Ints, sensitivity: int, budget: Budget) -> Ints:
    """Noise whole numbers that one unit moves by at most `sensitivity` in L1, and so in L2. It spends `budget`."""
    if budget.zcdp:
        return add_gaussian(values, sensitivity / budget.pure_epsilon)
    return add_laplace(values, sensitivity / budget.amount)


def deviation(sensitivity: float, budget: Budget) -> float:
    """The standard deviation of the noise that `measure` adds, or slightly more."""
    return sensitivity / float(budget.pure_epsilon) * (1.0 if budget.zcdp else math.sqrt(2))


def add_laplace(values: Ints, scale: Fraction) -> Ints:
    """Add exact discrete Laplace noise: P(k) ∝ exp(−|k| / scale)."""
    return _apply(_sampler("laplace", float_up(scale)), values)


def add_gaussian(values: Ints, sigma: Fraction) -> Ints:
    """Add exact discrete Gaussian noise: P(k) ∝ exp(−k² / 2σ²)."""
    return _apply(_sampler("gaussian", float_up(sigma)), values)


def softmax_choice(log_weights: Floats) -> int:
    """Draw index i with probability ∝ exp(log_weights[i]). Every finite weight, however small, can be drawn."""
    return int(np.argmax(log_weights - log_weights.max() - _log_exponentials(len(log_weights))))


def softmax_choices(log_weights: Floats) -> Ints:
    """One independent draw for each row, by the law of `softmax_choice`. It needs a few random numbers for a whole row.

    An index is proposed in proportion to its weight rounded up to a whole number, and kept with the probability that
    undoes the rounding.
    """
    logs = log_weights - log_weights.max(axis=1, keepdims=True) + _LOG_LARGEST_MASS
    masses = np.exp(np.maximum(logs, -1.0)).astype(np.int64) + (logs > -np.inf)
    ends, rows = masses.cumsum(axis=1), np.arange(len(logs))
    chosen = np.argmax(ends > integers(np.zeros_like(rows), ends[:, -1])[:, None], axis=1)
    if (again := ~survives(np.log(masses[rows, chosen]) - logs[rows, chosen])).any():
        chosen[again] = softmax_choices(log_weights[again])
    return np.asarray(chosen)


def survives(nats: Floats | float) -> NDArray[np.bool_]:
    """For each, independently, true with probability exp(−nats), however small that is."""
    nats = np.maximum(np.atleast_1d(nats), 0.0)
    lives, dies = -_log_exponentials(2 * len(nats)).reshape(2, -1)  # the two outcomes' Gumbel noise
    with np.errstate(divide="ignore"):
        return np.asarray(lives - nats >= dies + np.log(-np.expm1(-nats)))


def integers(lows: Ints, highs: Ints) -> Ints:
    """An exactly uniform whole number from each low up to, but not including, its high."""
    if (highs <= lows).any():
        raise ValueError("a range is empty")
    spans, words = (highs - lows).astype(np.uint64), _words(len(lows))
    # The words below 2⁶⁴ mod span are drawn again, which leaves a whole number of spans.
    drawn, again = lows + (words % spans).astype(np.int64), words < -spans % spans
    if again.any():
        drawn[again] = integers(lows[again], highs[again])
    return drawn


def _log_exponentials(size: int) -> Floats:
    """ln E for standard exponential E, with no floor: −ln E is Gumbel noise whose upper tail is never cut."""
    exponentials = -np.log1p(-uniforms(size))
    logs = np.log(exponentials)
    # Below 2⁻¹⁶ a 52-bit uniform has few bits left, so those values are drawn again at their own scale.
    tiny = np.flatnonzero(exponentials < -math.log1p(-(2.0**-16)))
    for index in tiny:
        logs[index] = log_tiny_exponential()
    return logs


def log_tiny_exponential() -> float:
    """ln(−ln(1 − U)) for U uniform below 2⁻¹⁶, at full relative precision however small U is."""
    log_scale = -16 * math.log(2)
    while (uniform := float(uniforms(1)[0])) < 2.0**-16:
        log_scale -= 16 * math.log(2)
    log_uniform = log_scale + math.log(uniform)
    return math.log(-math.log1p(-math.exp(log_uniform))) if log_uniform > -40 else log_uniform


def uniforms(size: int) -> Floats:
    """Midpoints of 2⁵² equal slices of (0, 1)."""
    return ((_words(size) >> np.uint64(12)).astype(np.float64) + 0.5) * 2.0**-52


def _words(size: int) -> NDArray[np.uint64]:
    return np.frombuffer(os.urandom(8 * size), dtype=np.uint64)


def float_up(number: Fraction) -> float:
    nearest = float(number)
    return nearest if nearest >= number else math.nextafter(nearest, math.inf)


def _apply(sampler: Any, values: Ints) -> Ints:
    flat = np.ascontiguousarray(values, dtype=np.int64).ravel()
    return np.array(sampler(flat), dtype=np.int64).reshape(np.shape(values))


@lru_cache(maxsize=256)
def _sampler(law: str, scale: float) -> Any:
    from opendp import domains, measurements, metrics, mod

    mod.enable_features("contrib")
    vectors = domains.vector_domain(domains.atom_domain(T="i64"))
    if law == "laplace":
        return measurements.make_laplace(vectors, metrics.l1_distance(T="i64"), scale)
    return measurements.make_gaussian(vectors, metrics.l2_distance(T="i64"), scale)
