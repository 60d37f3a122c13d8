"""A cap for counts, sums and tables, where whatever the cap takes from large units is missing from the figure."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import TypeVar

import numpy as np

from veilmark_engine.calibration.choice import best_cap, scenario_generator
from veilmark_engine.calibration.ladder import CAPS
from veilmark_engine.calibration.result import Calibration
from veilmark_engine.calibration.sizes import Scenarios, scenarios
from veilmark_engine.curator import Curator
from veilmark_engine.weights import TICKS, Floats, Ints

Data = TypeVar("Data")

# The largest units are too few to be seen through the noise. So an interval allows for each unit above the cap to lose
# this many caps, as under a long power law, but for no more than so many times the noise, or this part of the total.
_CAPS_LOST, _MOST_TIMES_THE_NOISE, _MOST_UNSEEN = 14.0, 17.0, 0.9
_FOR_AMOUNTS = 1.2  # times that allowance, since amounts have a longer tail than rows
_TIMES_THE_LIKELY_GAP, _TAIL_OF_AMOUNTS = 15.0, 0.08
_DOMINATED = 0.05  # of the plain total, probably missing


def calibrate_totals(
    curator: Curator[Data],
    units_by_octave: Callable[[Data], Ints],
    share: Fraction,
    *,
    noise: float,
    earlier: float | None = None,
) -> Calibration:
    """Spend `share` on the number of units in each octave of size, and choose a cap on their rows from that."""
    noisy = count_units(curator, units_by_octave, share)
    return choose_for_totals(noisy, curator.deviation(1, share), noise=noise, earlier=earlier)


def choose_for_totals(
    noisy_units: Floats,
    deviation: float,
    *,
    noise: float,
    cap: float | None = None,
    earlier: float | None = None,
    smallest: float | None = None,
) -> Calibration:
    """The cap with the least expected error, given noisy counts of units by octave. It is post-processing.

    Args:
        deviation: Of the noise in those counts.
        noise: The mean absolute noise at a cap of 1, added up over the published figures that share the total.
        cap: A stated cap. Only its gap is then estimated.
        smallest: For sizes that are amounts: octave k ends at smallest × 2^k, and caps are 1 or 1.5 times that.
    """
    guesses = scenarios(noisy_units, deviation, scenario_generator(), whole=smallest is None)
    caps = np.array(CAPS, dtype=np.float64)
    if smallest is not None:
        guesses = Scenarios(guesses.units, guesses.sizes * smallest)
        caps = smallest * np.outer(2.0 ** np.arange(len(noisy_units) - 1), [1, 1.5]).ravel()
        # A few wild amounts lie in a few figures, and a cap that reached for them would drown all the others.
        reached = np.cumsum(guesses.units.mean(axis=0)[::-1])[::-1] >= min(
            noise / 4, guesses.units.sum(axis=1).mean() / 2
        )
        caps = caps[caps <= 4 * smallest * 2.0 ** np.flatnonzero(reached)[-1]]
    if cap is None:
        cap = best_cap(caps, _expected_errors(guesses, caps, noise), earlier)
    found = _with_gap(guesses, cap, noise)
    return found if smallest is None else _with_gap_of_amounts(found, guesses)


def count_units(curator: Curator[Data], units_by_octave: Callable[[Data], Ints], share: Fraction) -> Floats:
    """The one private step that a cap for totals needs. One unit adds at most `TICKS` over all octaves."""
    return curator.measure(units_by_octave, TICKS, share) / TICKS


def total_intervals(totals: Floats, margin: Floats, calibration: Calibration) -> tuple[Floats, Floats]:
    """Intervals for the plain counts, given noisy ones and the noise's 90% margin. Each holds its noisy count."""
    sizes = np.maximum(totals, 0)
    least, most = calibration.gap
    # Where noise hides a region's size, it may be as large as the margin.
    high = sizes + margin + most * np.hypot(sizes, margin / 2)
    return np.minimum(totals, np.maximum(0, sizes * (1 + least) - margin)), high


def _expected_errors(guesses: Scenarios, caps: Floats, noise: float) -> Floats:
    """For each cap, a score that follows Σ |error| / Σ plain figures, if all lack one part and have Laplace noise."""
    plain = guesses.weights().sum(axis=1)
    # A scenario with hardly any units loses all at any cap, and should not outvote the others.
    plain = np.maximum(plain, max(np.quantile(plain, 0.25), caps[0]))
    missing, scales = np.array([1 - guesses.kept(cap) for cap in caps]), noise * caps[:, None] / plain
    errors = missing + scales * np.exp(-missing / scales)
    # An error counts for more in a scenario where a small one could be had.
    return np.asarray((errors / np.sqrt(errors.min(axis=0))).mean(axis=1))


def _with_gap(guesses: Scenarios, cap: float, noise: float) -> Calibration:
    kept, weight = guesses.kept(cap), max(float(np.median(guesses.weights(cap).sum(axis=1))), cap)
    above = float(np.quantile((guesses.units * (guesses.sizes > cap)).sum(axis=1), 0.85))
    unseen = min(min(_CAPS_LOST * above, _MOST_TIMES_THE_NOISE * noise) * cap / weight, _MOST_UNSEEN)
    most = max(1 / float(np.quantile(kept, 0.15)) - 1, unseen)
    dominated = bool(np.median(kept) < 1 - _DOMINATED)
    return Calibration(cap, (0.0, most), float(np.median(kept)), dominated, "low" if dominated else None)


def _with_gap_of_amounts(found: Calibration, guesses: Scenarios) -> Calibration:
    """Amounts have no natural scale, so the gap is vast if the noise hides where they lie. Where their tail is seen to
    end, little is allowed for units that are not seen."""
    likely, unlikely = 1 / np.quantile(guesses.kept(found.cap), [0.5, _TAIL_OF_AMOUNTS]) - 1
    return replace(
        found, gap=(0.0, float(max(unlikely, min(_FOR_AMOUNTS * found.gap[1], _TIMES_THE_LIKELY_GAP * likely))))
    )
