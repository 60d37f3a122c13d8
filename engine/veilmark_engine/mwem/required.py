"""What a table measures before it selects anything: its queries, and the marginals that the spec names in `measure`.

The choice rests on the spec, the budget and a noisy total alone. The constants affect accuracy, never privacy.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from veilmark_engine.mwem.answers import Reading
from veilmark_engine.mwem.confidential import Measurement, TableSteps
from veilmark_engine.mwem.queries import Axes, Query, Shape, cell_count

Target = Axes | Query  # a marginal, or a sum or mean that is measured directly
Deviation = Callable[[Fraction], float]  # of one cell that is measured with this share of what is left

_COLUMNS_PER_TARGET = 3  # one target gets as much of the budget as so many columns
_LEAST_SHARE, _MOST_SHARE = Fraction(1, 10), Fraction(3, 4)
_NO_NOISE = 0.01  # a standard deviation, in weight, that is not worth lowering
_CLEAR_GAIN = 0.5  # a measurement of its own must bring a target's variance down to this part


@dataclass(frozen=True)
class Required:
    shape: Shape
    queries: Sequence[Query] = ()
    marginals: Sequence[Axes] = ()

    def shares(
        self, deviation: Deviation, gaussian: bool, total: float, fixed: Sequence[Axes] = ()
    ) -> dict[Target, Fraction]:
        """Each target's share of what is left, given the `fixed` marginals that will evenly share the rest."""
        targets = self._targets(deviation)
        if fixed:
            return {} if deviation(Fraction(1)) < _NO_NOISE else self._better_than(fixed, targets, deviation)
        if targets and deviation(self._share(len(targets)) / len(targets)) > total / 4:
            targets = list(self.marginals)  # the queries would be lost in their noise
        if not targets:
            return {}
        # Among the marginals, this split makes the sum of their L1 errors least.
        power, each = 2 / 3 if gaussian else 1 / 2, self._share(len(targets)) / len(targets)
        sizes = {axes: round(10 * cell_count(self.shape, axes) ** power) for axes in targets if isinstance(axes, tuple)}
        per_size = each * len(sizes) / max(sum(sizes.values()), 1)
        return {target: per_size * sizes[target] if isinstance(target, tuple) else each for target in targets}

    def _share(self, targets: int) -> Fraction:
        weight = _COLUMNS_PER_TARGET * targets
        return min(max(Fraction(weight, weight + len(self.shape)), _LEAST_SHARE), _MOST_SHARE)

    def _targets(self, deviation: Deviation) -> list[Target]:
        """Sums and means that read the same columns share one marginal, if that errs less than measuring each."""
        marginals = [*self.marginals, *(query.axes for query in self.queries if query.coefficients is None)]
        alike, direct = defaultdict(list), []
        for query in self.queries:
            if query.coefficients is not None:
                alike[query.axes].append(query)
        for axes, queries in alike.items():
            apart = (deviation(Fraction(1, len(queries))) / deviation(Fraction(1))) ** 2
            if all(self._variance(query, axes) <= apart * self._variance(query) for query in queries):
                marginals.append(axes)
            else:
                direct += queries
        return [*dict.fromkeys(axes for axes in marginals if axes), *direct]

    def _better_than(
        self, fixed: Sequence[Axes], targets: list[Target], deviation: Deviation
    ) -> dict[Target, Fraction]:
        """The most targets that each gain clearly on the fixed marginals. They get half the usual share."""
        gains: dict[Target, float] = {}
        for target in targets:
            if isinstance(target, Query) or target in self.marginals:
                axes = target.axes if isinstance(target, Query) else target
                held = [self._variance(target, holder) for holder in fixed if set(axes).issubset(holder)]
                gains[target] = min(held, default=math.inf) / (self._variance(target) or math.inf) if held else math.inf
        best = sorted(gains, key=gains.__getitem__, reverse=True)
        for count in range(len(best), 0, -1):
            each = self._share(count) / (2 * count)
            if (deviation(each) / deviation(Fraction(1, len(fixed)))) ** 2 <= _CLEAR_GAIN * gains[best[count - 1]]:
                return dict.fromkeys(best[:count], each)
        return {}

    def _variance(self, target: Target, holder: Axes | None = None) -> float:
        """The variance of a target's figures if each cell of `holder`, or of its own measurement, has variance 1."""
        if isinstance(target, tuple):
            return cell_count(self.shape, holder or target) / cell_count(self.shape, target)
        if holder is None:
            return target.condensed[0].noise_variance(np.ones(()))
        return target.noise_variance(np.array(cell_count(self.shape, holder) / cell_count(self.shape, target.axes)))


def measure_required(
    steps: TableSteps[Any], shares: dict[Target, Fraction]
) -> tuple[list[Measurement], dict[Query, Reading]]:
    """The marginals that were measured, and each direct measurement. That of a mean also counts its groups."""
    left, taken, direct = steps.curator.left, [], {}
    for target, share in shares.items():
        if isinstance(target, tuple):
            taken.append(steps.measure(target, left * share))
            continue
        sums = steps.measure_query(target, left * share)
        direct[target] = Reading.of(target.condensed[0], sums)
        if target.mean and target.counted is None and target.kept:
            counts = sums.values.sum(axis=-1)
            taken.append(Measurement(target.kept, counts, sums.deviation * math.sqrt(2), sums.step, sums.gaussian))
    return taken, direct
