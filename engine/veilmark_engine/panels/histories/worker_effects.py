"""Each synthetic worker's own level of pay: its distribution, and how it goes with the rest of the history."""

from fractions import Fraction

import numpy as np

from veilmark_engine.akm.arrays import run_starts
from veilmark_engine.curator import Curator
from veilmark_engine.panels.bounding import Terms, choose_bound, measure_sums, quantiles_of, standing_out
from veilmark_engine.panels.job_years import JobYears, wage_level
from veilmark_engine.weights import Floats

_LEVEL_PART, _HISTOGRAM_PART, _BOUND_PART = Fraction(1, 10), Fraction(2, 5), Fraction(1, 10)
_EDGES = np.sinh(np.linspace(-3.2, 3.2, 45))  # in deviations; wider in the tails, where workers are few
_EMPHASIS = np.array([1, 0.3, 0.3])  # how the bound is shared among the traits
_ROUNDS = 4


def draw_worker_effects(
    curator: Curator[JobYears], rows: JobYears, class_effects: Floats, growth: Floats, simulation: np.random.Generator
) -> Floats:
    """An effect for each of the synthetic `rows`. It spends all that the curator has left."""
    left, years = curator.left, len(growth)

    def effects(panel: JobYears) -> Floats:
        return panel.worker_means(panel.wage - class_effects[panel.place])

    def traits(panel: JobYears) -> Floats:
        """For each row, its worker's mean class effect, mean year and new jobs a year."""
        columns = (class_effects[panel.place], panel.year.astype(np.float64), np.where(panel.stays, 0.0, 1.0))
        return np.column_stack([panel.worker_means(column) for column in columns])

    centre, spread = wage_level(curator, lambda panel: (panel.worker, effects(panel)), left * _LEVEL_PART)
    edges = centre + spread * _EDGES

    def binned(panel: JobYears) -> Terms:
        own = effects(panel)
        return Terms(panel.worker, np.searchsorted(edges[1:-1], own), np.isfinite(own) * 1.0)

    histogram = standing_out(measure_sums(curator, binned, len(edges) - 1, years, left * _HISTOGRAM_PART))
    typical = quantiles_of(histogram, edges, (np.arange(2000) + 0.5) / 2000)
    if not len(rows.worker):
        return np.zeros(0)
    synthetic = traits(rows)
    means, deviations = synthetic.mean(axis=0), np.where(synthetic.std(axis=0) > 1e-9, synthetic.std(axis=0), np.inf)

    def products(panel: JobYears) -> Terms:
        firsts = np.flatnonzero(run_starts(panel.worker))
        own = np.diff(firsts, append=len(panel.worker)) * (effects(panel)[firsts] - typical.mean()) / typical.std()
        values = own[:, None] * ((traits(panel)[firsts] - means) / deviations * _EMPHASIS)
        return Terms(np.repeat(panel.worker[firsts], 3), np.tile(np.arange(3), len(firsts)), values.ravel())

    bound = choose_bound(curator, products, left * _BOUND_PART, usual=6 * years, passing=0.005)
    noisy = measure_sums(curator, products, 3, bound, curator.left)
    correlations = np.clip(noisy.values / _EMPHASIS / histogram.sum(), -1, 1)
    return _ranked(rows, (synthetic - means) / deviations, correlations, histogram, edges, simulation)


def _ranked(
    rows: JobYears, traits: Floats, wanted: Floats, histogram: Floats, edges: Floats, simulation: np.random.Generator
) -> Floats:
    """Rank the workers by a mix of their traits and luck, and give each the histogram's value at that rank."""
    firsts = np.flatnonzero(run_starts(rows.worker))
    lengths = np.diff(firsts, append=len(rows.worker))
    weights, traits = lengths / lengths.sum(), traits[firsts]
    inverse = np.linalg.inv((traits.T * weights) @ traits + 0.01 * np.eye(len(wanted)))
    luck, effects, aim = simulation.normal(size=len(firsts)), np.zeros(len(firsts)), wanted
    for _ in range(_ROUNDS):
        score = traits @ (inverse @ aim)
        order = np.argsort(score + np.sqrt(max(1 - weights @ score**2, 0.01)) * luck)
        effects[order] = quantiles_of(histogram, edges, np.cumsum(weights[order]) - weights[order] / 2)
        centred = effects - weights @ effects
        aim = aim + wanted - (weights * centred) @ traits / np.sqrt(weights @ centred**2 + 1e-300)
    return np.repeat(effects, lengths)
