"""The only source of privacy noise. It draws on the operating system's entropy, and nothing seeds it."""

import math
import os
import secrets
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilmark_engine.accounting import Budget
from veilmark_engine.weights import Floats, Ints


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
    """One independent `softmax_choice` for each row."""
    gumbels = -_log_exponentials(log_weights.size).reshape(log_weights.shape)
    return np.asarray(np.argmax(log_weights - log_weights.max(axis=1, keepdims=True) + gumbels, axis=1))


def survives(nats: Floats | float) -> NDArray[np.bool_]:
    """For each, independently, true with probability exp(−nats), however small that is."""
    nats = np.maximum(nats, 0.0)
    with np.errstate(divide="ignore"):
        return np.asarray(softmax_choices(np.column_stack([-nats, np.log(-np.expm1(-nats))])) == 0)


def integers(lows: Ints, highs: Ints) -> Ints:
    """An exactly uniform whole number from each low up to, but not including, its high."""
    pairs = zip(lows.tolist(), highs.tolist(), strict=True)
    return np.array([low + secrets.randbelow(high - low) for low, high in pairs], dtype=np.int64)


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
    bits = np.frombuffer(os.urandom(8 * size), dtype=np.uint64) >> np.uint64(12)
    return (bits.astype(np.float64) + 0.5) * 2.0**-52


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
