"""Measuring a network layer by layer: each pair by itself where that pays, and else the totals that fit a model."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from veilmark_engine.accounting import Budget
from veilmark_engine.akm.arrays import sums
from veilmark_engine.curator import Curator
from veilmark_engine.flows.layers import BETWEEN, LOOPS, MAX_PAIRS, WITHIN, Moves, pairs_of, partners
from veilmark_engine.flows.network import Factors, Network, Pairs, margin_of, reach
from veilmark_engine.shrinkage import shrink_counts, with_total
from veilmark_engine.weights import TICKS, Floats, Histogram, Ints

_FEW_PAIRS = 400  # a layer with no more than these is always measured by pair
_FEW_PARTNERS, _SHORT_ROWS = 12, 20_000  # so is one of up to 20,000 pairs, if its nodes have few partners each
_MOST_GROUPS = 500  # whose pairs are measured
_PROBE_SHARE = Fraction(3, 100)
_GROUPS_SHARE = Fraction(1, 8)  # of what the probe leaves
_LIGHT_MOVES = 2.0  # a pair has this many by chance, however little noise there is
_HEAVY_PART = 0.1
_SAFE_MOVES = 3  # for each node, in deviations; a model then errs on no cut by much more than the noise of all pairs
_MOST_DRIFT = 100
_RAKING_ROUNDS, _SIZING_ROUNDS = 30, 8


def fit(histogram: Histogram, group: Ints, max_weight: int, budget: Budget) -> Network:
    """`histogram` has a row of origin and destination for each occupied pair, and `group` numbers the groups from 0.

    The layers are disjoint, so each spends the whole budget.
    """
    sensitivity = max_weight * TICKS
    curators = Curator(histogram, budget).split(lambda data: Moves.by_layer(data, group), Fraction(1))
    measured, modelled = {}, []
    for layer, curator in enumerate(curators):
        if layer == LOOPS or _pairs_pay(curator, layer, group, sensitivity):
            measured[layer] = _measure_pairs(curator, *pairs_of(layer, group), sensitivity)
        else:
            modelled.append(layer)
    if WITHIN in measured and BETWEEN in modelled:
        measured[WITHIN] = _shrunk(measured[WITHIN], group)
    pairs = Pairs.joined(measured.values())
    # A node with many moves in the layers that are known is likely to have many in the next.
    activity = sums(np.append(pairs.origin, pairs.destination), np.tile(pairs.count, 2))
    factors, affinity = {}, None
    for layer in modelled:
        factors[layer], affinity, totals = _model(curators[layer], layer, group, sensitivity, activity, pairs)
        activity = activity + totals
    return Network(group, pairs, factors.get(WITHIN), factors.get(BETWEEN), affinity)


def _pairs_pay(curator: Curator[Moves], layer: int, group: Ints, sensitivity: int) -> bool:
    """Whether a model of the layer might err by much more than noise on each of its pairs."""
    pairs, nodes = int(partners(layer, group).sum()), len(group)
    if pairs <= max(_FEW_PAIRS, min(_FEW_PARTNERS * nodes, _SHORT_ROWS)) or pairs > MAX_PAIRS:
        return pairs <= MAX_PAIRS
    deviation = curator.deviation(sensitivity, 1 - _PROBE_SHARE) / TICKS
    limit = round(min(max(_LIGHT_MOVES, deviation / np.sqrt(2)), 1e9) * TICKS)
    light, heavy = curator.measure(lambda moves: moves.light_and_heavy(limit), sensitivity, _PROBE_SHARE) / TICKS
    # The more pairs there are, the more it costs to measure them by mistake.
    doubt = curator.deviation(sensitivity, _PROBE_SHARE) / TICKS * np.log10(pairs / _FEW_PAIRS)
    has_busy_pairs, is_dense = (
        heavy - doubt >= _HEAVY_PART * (light + heavy),
        2 * (light + heavy) >= pairs * deviation**2,
    )
    # Two hidden halves would put a model off by a quarter of all moves. Between public groups that risk is taken.
    could_hide_halves = layer == WITHIN and light + heavy > _SAFE_MOVES * deviation * nodes
    return bool(has_busy_pairs or is_dense or could_hide_halves)


def _measure_pairs(curator: Curator[Moves], origin: Ints, destination: Ints, sensitivity: int) -> Pairs:
    """The counts are not clipped at 0, so that a cut's sum stays unbiased."""
    margin = margin_of(curator.deviation(sensitivity, curator.left) / TICKS)
    counts = curator.measure(lambda moves: moves.by_pair(origin, destination), sensitivity, curator.left) / TICKS
    return Pairs(origin, destination, counts, np.full(len(counts), margin), np.zeros(len(counts)))


def _shrunk(pairs: Pairs, group: Ints) -> Pairs:
    """Pull the pairs within groups towards the products of their nodes' sizes.

    That biases a cut a little in each of its pairs. So it is done only beside a modelled layer between the groups,
    whose many pairs would have carried far more noise than that.
    """
    if not len(pairs.count):
        return pairs
    deviation = pairs.margin[0] / margin_of(1)
    own, other = np.append(pairs.origin, pairs.destination), np.append(pairs.destination, pairs.origin)
    counts, sizes = np.tile(pairs.count, 2), np.full(len(group), np.sqrt(np.abs(pairs.count).mean()) + 1e-9)
    for _ in range(_SIZING_ROUNDS):  # weighted least squares, with each count's Poisson variance and its noise
        weights = sizes[other] / (sizes[own] * sizes[other] + deviation**2 + 1e-9)
        fitted = _ratio(*(sums(own, weights * each, len(group)) for each in (counts, sizes[other])))
        sizes = np.sqrt(sizes * np.maximum(fitted, sizes.mean() / 4))
    guess = sizes[pairs.origin] * sizes[pairs.destination]
    shrunk = with_total(shrink_counts(pairs.count, deviation, guess), pairs.count.sum())
    return replace(pairs, count=shrunk, pull=shrunk - pairs.count)


def _model(
    curator: Curator[Moves], layer: int, group: Ints, sensitivity: int, activity: Floats, pairs: Pairs
) -> tuple[Factors, Floats | None, Floats]:
    """The layer's factors, its groups' affinity, and each node's moves in it."""
    groups, paired = int(group.max()) + 1, partners(layer, group) > 0
    by_groups = layer == BETWEEN and 2 < groups <= _MOST_GROUPS
    groups_share = curator.left * _GROUPS_SHARE if by_groups else Fraction(0)
    share = (curator.left - groups_share) / 2
    deviation = curator.deviation(sensitivity, share) / TICKS
    noisy = [curator.measure(query, sensitivity, share) / TICKS for query in (Moves.by_origin, Moves.by_destination)]
    total = float(np.mean([each[paired].sum() for each in noisy]))
    blur = np.sqrt(np.mean(pairs.margin**2) * 2 * len(pairs.margin) / len(group)) / margin_of(1)
    out, into = np.zeros((2, len(group)))
    for estimate, own, other in ((out, *noisy), (into, *noisy[::-1])):
        guess = shrink_counts((activity + other)[paired], float(np.hypot(blur, deviation)))
        estimate[paired] = with_total(shrink_counts(own[paired], deviation, guess), total)
    between_groups: Floats | None = None
    if by_groups:
        apart = ~np.eye(groups, dtype=bool)
        between_groups = curator.measure(Moves.by_groups, sensitivity, groups_share) / TICKS * apart
        guess = np.outer(sums(group, out), sums(group, into))[apart]
        blur = curator.deviation(sensitivity, groups_share) / TICKS
        between_groups[apart] = shrink_counts(between_groups[apart], blur, guess)
    origin_factors, destination_factors, affinity = _rake(layer, group, out, into, between_groups)
    leaving = origin_factors * reach(layer, group, affinity, destination_factors)
    entering = destination_factors * reach(layer, group, None if affinity is None else affinity.T, origin_factors)
    pulls = (leaving - noisy[0]) * paired, (entering - noisy[1]) * paired
    return Factors(origin_factors, destination_factors, margin_of(deviation), *pulls), affinity, out + into


def _rake(
    layer: int, group: Ints, out: Floats, into: Floats, between_groups: Floats | None
) -> tuple[Floats, Floats, Floats | None]:
    """Factors whose model has these totals. The groups' table is only the start, since the totals are less noisy."""
    affinity = None
    if between_groups is not None:
        affinity = _ratio(between_groups, np.outer(sums(group, out), sums(group, into))) * out.sum()
    if layer == WITHIN:  # as many moves start in a group as end in it
        totals = sums(group, out + into) / 2
        out, into = (each * _ratio(totals, sums(group, each))[group] for each in (out, into))
    transposed = None if affinity is None else affinity.T
    origin_factors, start = out, _ratio(into, reach(layer, group, transposed, out))
    for _ in range(_RAKING_ROUNDS):
        # Noisy totals may fit no model at all, and the factors would then drift apart without end.
        wanted = _ratio(into, reach(layer, group, transposed, origin_factors))
        destination_factors = np.clip(wanted, start / _MOST_DRIFT, start * _MOST_DRIFT)
        origin_factors = _ratio(out, reach(layer, group, affinity, destination_factors))
    return origin_factors, destination_factors, affinity


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.asarray(np.divide(above, below, out=np.zeros(above.shape), where=below > 1e-100))
