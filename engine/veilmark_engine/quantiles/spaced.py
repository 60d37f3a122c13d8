"""Drawing from prior × exp(−rate × balance) by rejection, quickly where the points lie far apart.

Each point is proposed within bins of its own, whatever the others' order, and points out of order are rejected.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from veilmark_engine import noise
from veilmark_engine.quantiles.balance import Balance
from veilmark_engine.quantiles.bins import Bins
from veilmark_engine.quantiles.chain import Chain, Edges, bounds_for
from veilmark_engine.quantiles.line import Line, Points
from veilmark_engine.quantiles.prior import Prior
from veilmark_engine.weights import Floats, Ints

_PROPOSALS, _PROPOSALS_ALONE = 8, 32  # at once for each line, and for a line that has no total and no company
_ROUNDS_TOGETHER = 8
_ROUNDS_UNSPLIT = 3
_FINEST_POINT, _FINEST_TOTAL = 0.4, 3.0  # bins that are narrower are never split


def _both_sides(offsets: list[float]) -> Edges:
    return tuple(sorted({sign * offset for offset in [*offsets, np.inf] for sign in (1, -1)}))


# They widen away from 0, where the law has little weight.
_POINT_EDGES = _both_sides([0.8 * ((32 / left) ** 2 - 1) for left in range(1, 33)])
_TOTAL_EDGES = _both_sides([1.0, 3.0, 7.0, 20.0, 200.0])


def draw_together(lines: Sequence[Line], prior: Prior, balance: Balance, rate: float) -> list[Points]:
    """An independent draw on each line, for a balance with no total. Lines share array calls, and nothing else."""
    proposer, drawn = _Proposer(lines, prior, balance, rate, _POINT_EDGES, _TOTAL_EDGES), dict[int, Points]()
    for _ in range(_ROUNDS_TOGETHER):
        if left := [number for number in range(len(lines)) if number not in drawn]:
            drawn |= proposer.attempt(np.repeat(left, max(_PROPOSALS, _PROPOSALS_ALONE // len(left))))[0]
    alone = (filter(None, attempts(line, prior, balance, rate)) for line in lines)
    return [drawn.get(number) or next(draws) for number, draws in enumerate(alone)]


def attempts(line: Line, prior: Prior, balance: Balance, rate: float) -> Iterator[Points | None]:
    """Draws from the law, without end, and None for each round of proposals that were all rejected."""
    points, totals, proposals = _POINT_EDGES, _TOTAL_EDGES, _PROPOSALS_ALONE
    if balance.total is not None:
        totals, proposals = ((balance.total - line.total) * rate / 2,) * 2, _PROPOSALS
    while True:
        proposer = _Proposer([line], prior, balance, rate, points, totals)
        for _ in range(_ROUNDS_UNSPLIT):
            drawn, of_total, of_points = proposer.attempt(np.zeros(proposals, dtype=np.int64))
            yield drawn.get(0)
        points, totals = _split(points, of_points[0], _FINEST_POINT), _split(totals, of_total[:1], _FINEST_TOTAL)


class _Proposer:
    def __init__(
        self, lines: Sequence[Line], prior: Prior, balance: Balance, rate: float, points: Edges, totals: Edges
    ) -> None:
        self._lines, self._balance, self._rate = lines, balance, rate
        offsets = np.array(points) * 2 / rate
        cuts = [line.first_at(balance.centres(line.total)[:, None] + offsets) for line in lines]
        self._bins = Bins(prior, Points(np.array([cut.cells for cut in cuts]), np.array([cut.parts for cut in cuts])))
        self._shape = (len(lines), len(balance.shares) - 1, len(points) - 1)
        self._bounds = bounds_for(tuple(balance.shares.tolist()), points, totals)
        self._chain = Chain(self._bounds, self._bins.log_masses.reshape(-1, *self._shape))

    def attempt(self, lines: Ints) -> tuple[dict[int, Points], Ints, Ints]:
        """One proposal for each of these line numbers. Each line's first to be accepted, and the bins proposed."""
        scales, of_total, of_points = self._chain.draw(lines)
        penalties = self._bounds.penalties(of_points)
        # Every bin of the total proposes these bins of the points. Only the one that bounds their score may.
        kept = penalties.argmin(axis=0) == of_total
        lines, proposed = lines[kept], self._within(scales[kept], lines[kept], of_points[kept])
        cells, parts = np.diff(proposed.cells), np.diff(proposed.parts)
        in_order = ((cells > 0) | (cells == 0) & (parts >= 0)).all(axis=1)
        overshoots = self._rate * self._scores(lines, proposed) - penalties.min(axis=0)[kept]
        accepted = np.flatnonzero(in_order & noise.survives(overshoots))
        return {int(lines[row]): proposed[row] for row in accepted[::-1]}, of_total, of_points

    def _within(self, scales: Ints, lines: Ints, bins: Ints) -> Points:
        numbers = np.ravel_multi_index((lines[:, None], np.arange(bins.shape[1]), bins), self._shape)
        flat = self._bins.draw(scales.repeat(bins.shape[1]), numbers.ravel())
        return Points(flat.cells.reshape(bins.shape), flat.parts.reshape(bins.shape))

    def _scores(self, lines: Ints, points: Points) -> Floats:
        ranks, weights = np.empty_like(points.parts), np.empty(len(lines))
        for number in set(lines.tolist()):
            line, own = self._lines[number], lines == number
            ranks[own], weights[own] = line.rank_of(points[own]), line.total
        return self._balance.score(ranks, weights)


def _split(edges: Edges, bins: Ints, finest: float) -> Edges:
    """Quartering the bins that proposals fall in tightens the bounds where the prior has drawn the points far out."""
    wide, spread = np.unique(bins[np.diff(edges)[bins] > finest]), np.arcsinh(np.clip(edges, -1e15, 1e15))
    cuts = np.sinh(np.linspace(spread[wide], spread[wide + 1], 5)[1:-1])
    return tuple(sorted([*edges, *cuts.ravel().tolist()]))
