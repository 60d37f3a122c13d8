"""The rows of points among which a small region chooses. They are a sample of its prior, and are public."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from veilmark_engine.quantiles.borrowing.guess import Guess
from veilmark_engine.quantiles.curve import USUAL_SPREAD
from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.quantiles.joint import Candidates
from veilmark_engine.quantiles.prior import prior_for
from veilmark_engine.quantiles.ranks import Points
from veilmark_engine.weights import Floats, Ints

_CANDIDATES = 4096
# So that a region's own rows can overrule the guess, some candidates ignore it, and some are shifted far from it.
_ANYWHERE, _ANYWHERE_MASS = slice(0, 256), 0.0003
_FAR, _FAR_MASS, _FAR_SHIFT = slice(256, 768), 0.003, 6.0
# The rest are shifted by Student's t times this part of the guess's error.
_NEAR, _TAIL_DEGREES, _NEAR_SHIFT = slice(768, _CANDIDATES), 6, 0.8
# The deviations of the logarithms of a candidate's spread, and of each of its gaps, once the rows can judge them.
_SPREAD_DEVIATION, _GAP_DEVIATION = 0.3, 0.25
_SHAPE_NATS = 25.0  # in a region of this size they are halved, since a smaller one would choose a shape by chance
_UNGUIDED_SPREAD_DEVIATION = 0.5
# The grid's widest logarithmic scale counts most, since on the others nearly all of wide bounds is far from the data.
_UNGUIDED_SCALES = (0, 1, 1, 1, 2)


@dataclass(frozen=True)
class _Sample:
    """Random numbers that are the same for every region. They hide nothing: privacy comes from the selection."""

    shifts: Floats
    spreads: Floats
    gaps: Floats
    parts: Floats
    masses: Floats


@lru_cache(maxsize=8)
def _sample(points: int) -> _Sample:
    random = np.random.default_rng(0)  # it places public candidates, and adds no privacy noise
    column, rows = (_CANDIDATES, 1), (_CANDIDATES, points)
    return _Sample(
        random.standard_t(_TAIL_DEGREES, column),
        random.normal(size=column),
        random.normal(size=rows),
        np.sort(random.uniform(size=rows)),
        random.uniform(size=(2, _CANDIDATES)),
    )


def candidates(
    grid: Grid, likely: tuple[float, float] | None, quantiles: tuple[float, ...], guess: Guess | None, nats: float
) -> Candidates:
    """Copies of the guess that are shifted, stretched and bent; and a few, or with no guess all, from anywhere."""
    sample, anywhere = _sample(len(quantiles)), _anywhere(grid, likely, quantiles)
    if guess is None:
        return Candidates(Points(anywhere, sample.parts), np.zeros(_CANDIDATES))
    freedom = max(nats, 0) / (max(nats, 0) + _SHAPE_NATS)
    shapes = _shapes(quantiles, freedom * _SPREAD_DEVIATION, freedom * _GAP_DEVIATION)
    shifts = _NEAR_SHIFT * guess.error * sample.shifts
    shifts[_FAR, 0] = np.linspace(-_FAR_SHIFT, _FAR_SHIFT, _FAR.stop - _FAR.start)
    values = guess.scale.values(guess.curve.at(shapes + shifts))
    cells = np.sort(grid.cells(values.ravel()).reshape(values.shape))
    cells[_ANYWHERE], log_prior = anywhere[_ANYWHERE], np.empty(_CANDIDATES)
    for group, mass in ((_ANYWHERE, _ANYWHERE_MASS), (_FAR, _FAR_MASS), (_NEAR, 1.0)):
        log_prior[group] = np.log(mass / (group.stop - group.start))
    return Candidates(Points(cells, sample.parts), log_prior)


def _shapes(quantiles: tuple[float, ...], spread_deviation: float, gap_deviation: float) -> Floats:
    """Each candidate's normal scores, with every gap stretched by a common factor and by one of its own."""
    sample, scores = _sample(len(quantiles)), ndtri(np.array(quantiles))
    middle = int(np.searchsorted(scores, 0))
    gaps = np.diff(np.insert(scores, middle, 0)) * np.exp(
        spread_deviation * sample.spreads + gap_deviation * sample.gaps
    )
    below, above = gaps[:, :middle], gaps[:, middle:]
    return np.hstack([-np.cumsum(below[:, ::-1], axis=1)[:, ::-1], np.cumsum(above, axis=1)])


@lru_cache(maxsize=8)
def _anywhere(grid: Grid, likely: tuple[float, float] | None, quantiles: tuple[float, ...]) -> Ints:
    """Lognormal shapes about medians from the grid's own prior. If values may have either sign, half are normal."""
    prior, sample = prior_for(grid, likely), _sample(len(quantiles))
    totals = prior.mass_below(np.array([grid.size]))[:, 0]
    scales, whole = (
        np.resize(_UNGUIDED_SCALES, _CANDIDATES),
        (np.zeros(_CANDIDATES, np.int64), np.full(_CANDIDATES, grid.size)),
    )
    medians, others = (
        grid.values(prior.cell_at(scales, (parts * totals[scales]).astype(np.int64), *whole))[:, None]
        for parts in sample.masses
    )
    shapes = USUAL_SPREAD * _shapes(quantiles, _UNGUIDED_SPREAD_DEVIATION, _GAP_DEVIATION / 2)
    values = medians * np.exp(np.sign(medians) * shapes)
    low, high = likely or (grid.low, grid.high)
    if low < 0 < high:
        values[::2] = (medians + np.abs(others) * shapes)[::2]
    return grid.cells(values.ravel()).reshape(values.shape)
