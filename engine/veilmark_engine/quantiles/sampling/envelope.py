"""The proposals of the `ordered` sampler: an upper bound on the density that is constant on bins of rank.

Ranks and targets here are in nats: already multiplied by the mechanism's rate.
"""

import numpy as np

from veilmark_engine import noise
from veilmark_engine.weights import Floats, Ints


class Envelope:
    """Weighs a choice of bins by the prior's mass in them, times exp(−the lowest score that points in them can have).

    It proposes points only in order, so few are rejected however they crowd together. The gaps' total excess over their
    targets and their total shortfall differ by a constant, so either gives the same law. The bound is tighter for
    the one that can reach zero.
    """

    def __init__(self, edges: Floats, log_masses: Floats, targets: Floats) -> None:
        self._targets, self._total = targets, float(edges[-1])
        self._by_excess = self._total <= targets.sum()
        # The end of its bin at which a point gives the lowest penalty to the gap before it, and to the gap after it.
        self._gap_ends, self._gap_starts = (edges[:-1], edges[1:]) if self._by_excess else (edges[1:], edges[:-1])
        # _runs[j][k, scale, bin]: the log weight of points 0 to j, when exactly the last k + 1 of them share that bin.
        self._runs = [(log_masses - self._penalty(self._gap_ends, targets[0]))[None]]
        for point, target in enumerate(targets[1:-1], start=1):
            entered = self._enter(self.last_bin_log_weights, target)
            orderings = np.log(np.arange(2, point + 2))[:, None, None]
            stayed = self._runs[-1] - self._penalty(self._gap_ends - self._gap_starts, target) - orderings
            self._runs.append(np.concatenate([entered[None], stayed]) + log_masses)

    @property
    def last_bin_log_weights(self) -> Floats:
        """For each scale and bin of the last point, the log weight of all choices of bins, before the last gap's."""
        return np.asarray(np.logaddexp.reduce(self._runs[-1]))

    def draw(self) -> tuple[int, Ints]:
        """A scale of the prior and each point's bin, drawn from the last point back."""
        run, scale, at = _choose(self._runs[-1] - self._penalty(self._total - self._gap_starts, self._targets[-1]))
        bins = [at] * (run + 1)
        while left := len(self._runs) - len(bins):
            penalties = self._penalty(self._gap_ends[at] - self._gap_starts[:at], self._targets[left])
            run, at = _choose(self._runs[left - 1][:, scale, :at] - penalties)
            bins += [at] * (run + 1)
        return scale, np.array(bins[::-1])

    def overshoot(self, bins: Ints, ranks: Floats) -> float:
        """By how many nats the bound exceeds the law, at points of these ranks in these bins."""
        gaps = np.append(ranks, self._total) - np.append(0.0, ranks)
        best_case = np.append(self._gap_ends[bins], self._total) - np.append(0.0, self._gap_starts[bins])
        return float((self._penalty(gaps, self._targets) - self._penalty(best_case, self._targets)).sum())

    def _penalty(self, gaps: Floats, targets: Floats | float) -> Floats:
        return np.maximum(gaps - targets if self._by_excess else targets - gaps, 0.0)

    def _enter(self, weights: Floats, target: float) -> Floats:
        """For each bin, the log of the sum over earlier bins of weight × exp(−penalty of the gap between)."""
        bins, ideal, flat = np.arange(len(self._gap_starts)), self._gap_ends - target, (np.zeros(1), np.zeros(1))
        # Among the bins more than `target` before this one, and among the rest, −penalty is a sum of one term for the
        # earlier bin and one for this. So each group is a running sum.
        far, near = ((self._gap_starts, -ideal), flat) if self._by_excess else (flat, (-self._gap_starts, ideal))
        split = np.minimum(np.searchsorted(self._gap_starts, ideal), bins)
        return np.logaddexp(
            _prefix_sums(weights + far[0], split) + far[1], _range_sums(weights + near[0], split, bins) + near[1]
        )


def _choose(log_weights: Floats) -> list[int]:
    return [int(index) for index in np.unravel_index(noise.softmax_choice(log_weights.ravel()), log_weights.shape)]


def _prefix_sums(logs: Floats, stops: Ints) -> Floats:
    return np.where(stops > 0, np.logaddexp.accumulate(logs, axis=1)[:, stops - 1], -np.inf)


def _range_sums(logs: Floats, starts: Ints, stops: Ints) -> Floats:
    """Log-sums of logs[:, start:stop], from blocks of doubling length: a difference of prefixes would cancel."""
    sums, lengths, starts = np.full_like(logs, -np.inf), stops - starts, starts.copy()
    for power in range(int(lengths.max()).bit_length()):
        block = 1 << power
        takers = np.flatnonzero(lengths & block)
        sums[:, takers] = np.logaddexp(sums[:, takers], logs[:, starts[takers]])
        starts[takers] += block
        logs = np.logaddexp(logs[:, :-block], logs[:, block:])
    return sums
