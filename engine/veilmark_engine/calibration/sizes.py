"""From noisy counts of units per octave of size to plausible true counts. It is all post-processing.

The noise hides the few largest units, which matter most. So the counts are read as a hidden Markov chain along the
octaves: the logarithm of an octave's expected count has a slope that changes slowly, and the units can end, or
start again, anywhere. Where the noise is larger than the counts, the scenarios continue the trend before.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from veilmark_engine.weights import Floats, Ints

SCENARIOS = 400
_STEP = 0.5  # between the chain's levels, and between its slopes, in doublings
_LEVELS = np.arange(-4, 31, _STEP)  # log₂ of an octave's expected count
_SLOPES = np.arange(-12, 13)  # in levels per octave
# The chance that an octave has nothing to do with the one before. Units of one row are often a kind of their own.
_JUMP, _JUMP_FROM_ONE_ROW = 0.02, 0.3
_VISIBLE = 4.0  # deviations of the noise. Jumps to fewer units are left out, as nothing could ever speak against them
_USUAL_OCTAVES = 8
_SWITCH = 0.1  # the chance that the next octave follows the other tail
_DISPERSION = 12.0  # of the negative binomial law of a count, given its level


@dataclass(frozen=True)
class _Tail:
    """A way for counts to thin out. The next slope is about memory × this one + drift."""

    memory: float
    drift: float
    change: float  # the scale of the slope's random change
    end: float  # the chance that the next octave is empty, whatever the trend


# Firms and towns follow power laws, with a steady slope. Careers and visits thin out ever faster.
_TAILS = (_Tail(memory=0.7, drift=-0.65, change=0.6, end=0.06), _Tail(memory=1, drift=-1.5, change=1, end=0.2))


@dataclass(frozen=True)
class Scenarios:
    """Equally likely guesses at the population. Each array has a row for each scenario and a column for each octave."""

    units: Floats
    sizes: Floats  # of the octave's average unit, where octave b ends at 2^b

    def weights(self, cap: float = np.inf) -> Floats:
        """The weight in each octave at this cap, or with none."""
        return self.units * np.minimum(self.sizes, cap)

    def kept(self, cap: float) -> Floats:
        """For each scenario, the part of the plain total that is left at this cap."""
        plain = self.weights().sum(axis=1)
        return np.asarray(np.divide(self.weights(cap).sum(axis=1), plain, out=np.ones(len(plain)), where=plain > 0))


def scenarios(noisy_units: Floats, deviation: float, random: np.random.Generator, *, whole: bool = True) -> Scenarios:
    """Draw from the posterior, given counts with noise of this standard deviation. Sizes may be `whole` numbers."""
    counts, joint = zip(*(_counts_and_levels(noisy, deviation) for noisy in noisy_units.tolist()), strict=True)
    # Most data have units of one row. Amounts have no natural scale.
    starts = np.arange(1.0, len(noisy_units) + 1) ** (-1.5 if whole else 0)
    jumps = np.tile(_JUMP * (_VISIBLE * deviation <= 2**_LEVELS), (len(noisy_units), 1))
    if whole:  # a kind of unit that stands apart from the rest is seldom a huge one
        jumps *= np.minimum(1, 2.0 ** (_USUAL_OCTAVES - np.arange(len(jumps))))[:, None]
        jumps[1] = _JUMP_FROM_ONE_ROW
    levels = _draw_levels(np.array([each.sum(axis=1) for each in joint]), starts, jumps, random)
    units = [each[_draw_columns(table, at, random)] for each, table, at in zip(counts, joint, levels, strict=True)]
    tops = 2.0 ** np.arange(len(noisy_units))
    bottoms = np.floor(tops / 2) + 1 if whole else tops / 2
    # An octave's units may all have one size, as with twelve monthly rows, so its average is uncertain however many.
    places = random.beta(1.5, 2.2, (SCENARIOS, len(tops)))
    return Scenarios(np.column_stack(units), bottoms + (tops - bottoms) * places)


def _counts_and_levels(noisy: float, deviation: float) -> tuple[Floats, Floats]:
    """Candidates for one octave's true count, and the weight of each with each level. The last level is for none."""
    scale = max(deviation / np.sqrt(2), 0.05)
    near = noisy + scale * np.linspace(-8, 8, 33)
    counts = np.unique(np.clip(np.concatenate([[0, 1, 2, 3, 4, 6, 8], 2 ** np.arange(4, 31), near]), 0, 2**30).round())
    means, shape = 2 ** _LEVELS[:, None], _DISPERSION
    ways = gammaln(counts + shape) - gammaln(counts + 1) - gammaln(shape)
    logs = ways - shape * np.log1p(means / shape) - counts * np.log1p(shape / means) + np.log(np.gradient(counts))
    prior = np.exp(logs - logs.max(axis=1, keepdims=True))
    prior = np.vstack([prior / prior.sum(axis=1, keepdims=True), counts == 0])
    distances = np.abs(counts - noisy) / scale
    return counts, prior * np.exp(distances.min() - distances) + 1e-200


@cache
def _chain() -> tuple[sparse.csr_array, Floats, Ints]:
    """The chance of each next state (a row) from each state (a column), where a jump lands, and each state's level."""
    turns = zip(_TAILS, ([1 - _SWITCH, _SWITCH], [_SWITCH, 1 - _SWITCH]), strict=True)
    steps = sparse.vstack([sparse.kron([chances], _steps(tail)) for tail, chances in turns], format="csr")
    # Nobody publishes from a handful of units, so a chain seldom starts low unless it then rises.
    peaks = _LEVELS[:, None] + 2 * _STEP * np.maximum(_SLOPES, 0)
    starts = (_LEVELS[:, None] >= 0) * np.where(peaks < 4, 0.1, 1) * _heavy_tailed((_SLOPES + 1) / 3)
    landings = np.tile(np.append(starts, 0), len(_TAILS))
    levels = np.tile(np.arange(len(_LEVELS) * len(_SLOPES) + 1) // len(_SLOPES), len(_TAILS))
    return steps, landings / landings.sum(), levels


def _steps(tail: _Tail) -> sparse.csr_array:
    """The steps between the states of one tail. A state is a level and a slope, and the last is an empty octave."""
    levels, slopes = len(_LEVELS), len(_SLOPES)
    turns = _heavy_tailed((_SLOPES - (tail.memory * _SLOPES[:, None] + tail.drift)) / tail.change)
    level, slope, next_slope = np.indices((levels, slopes, slopes)).reshape(3, -1)
    next_level, empty = np.minimum(level + _SLOPES[next_slope], levels - 1), levels * slopes
    rows = np.append(np.where(next_level < 0, empty, next_level * slopes + next_slope), np.full(empty + 1, empty))
    columns = np.append(level * slopes + slope, np.arange(empty + 1))
    chances = np.concatenate([(1 - tail.end) * turns[slope, next_slope], np.full(empty, tail.end), [1]])
    return sparse.csr_array((chances, (rows, columns)))


def _heavy_tailed(distances: Floats) -> Floats:
    """Student's law with three degrees of freedom, on each row's points."""
    weights = (1 + distances**2 / 3) ** -2
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def _draw_levels(likelihoods: Floats, starts: Floats, jumps: Floats, random: np.random.Generator) -> list[Ints]:
    """Each octave's level in each scenario, by forward filtering and backward sampling.

    `starts` is the chance that each octave is the first with units. Until then the chain waits in one more state.
    `jumps` is the chance of a jump into each octave, for each level.
    """
    steps, landings, levels = _chain()
    level_of = np.append(levels, len(_LEVELS))
    hazards = 0.99 * starts / np.cumsum(starts[::-1])[::-1]
    jumps = np.pad(jumps, [(0, 0), (0, 1)])[:, levels] * landings
    filtered, begun, waiting = [], np.zeros(len(landings)), 1.0
    for likelihood, hazard, jump in zip(likelihoods, hazards, jumps, strict=True):
        begun = steps @ begun + begun.sum() * jump + hazard * waiting * landings
        belief = np.append(begun, waiting * (1 - hazard)) * likelihood[level_of]
        filtered.append(belief / belief.sum())
        begun, waiting = filtered[-1][:-1], filtered[-1][-1]
    states = [random.choice(len(level_of), SCENARIOS, p=filtered[-1])]
    for belief, hazard, jump in zip(filtered[-2::-1], hazards[:0:-1], jumps[:0:-1], strict=True):
        distinct, which = np.unique(states[-1], return_inverse=True)
        begun_next = distinct[distinct < len(landings)]
        ways = np.zeros((len(distinct), len(level_of)))
        ways[: len(begun_next), :-1] = steps[begun_next].toarray() + jump[begun_next, None]
        ways[:, -1] = np.append(hazard * landings, 1)[distinct]
        states.append(_draw_columns(ways * belief, which, random))
    return [level_of[each] for each in reversed(states)]


def _draw_columns(weights: Floats, rows: Ints, random: np.random.Generator) -> Ints:
    """A column for each of these rows, with chances in proportion to the row's weights."""
    sums = np.cumsum(weights, axis=1)
    stacked = sums / sums[:, -1:] + np.arange(len(weights))[:, None]
    places = np.searchsorted(stacked.ravel(), rows + random.uniform(1e-9, 1 - 1e-9, len(rows)))
    return np.asarray(places - rows * weights.shape[1])
