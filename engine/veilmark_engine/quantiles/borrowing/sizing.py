"""What a plan can expect of a statistic that borrows, from its spec alone."""

from dataclasses import dataclass

import numpy as np

from veilmark_engine import noise
from veilmark_engine.quantiles.borrowing import errors
from veilmark_engine.quantiles.borrowing.estimates import BorrowedQuantiles
from veilmark_engine.quantiles.joint import JointQuantiles
from veilmark_engine.quantiles.limits import COUNT_SHARE, ROUGH_SHARE, to_nearer_end
from veilmark_engine.quantiles.margins import RELIABLE_DEVIATIONS, Margins
from veilmark_engine.quantiles.strays import USUAL_NATS
from veilmark_engine.weights import Floats

_WEIGHTS_TRIED = 200


@dataclass(frozen=True)
class BorrowedMargins:
    """The same questions as `Margins` answers, for a region in its first period."""

    mechanism: JointQuantiles

    def expected(self, weight: float) -> Floats:
        """The margins of a region whose counts come out at its true weight."""
        if weight >= self._alone_from:
            return Margins(self.mechanism).expected(weight)
        return errors.margins(np.array(self.mechanism.quantiles), weight * self._rate)

    def weight_for(self, margin: float, *, reliably: bool = False) -> float:
        """The total weight beyond which margins are below this many points: typically, or in nearly every draw."""
        if self.expected(self._alone_from).max() >= margin:
            return Margins(self.mechanism).weight_for(margin, reliably=reliably)
        weights = np.linspace(0, self._alone_from, _WEIGHTS_TRIED)[1:].tolist()
        return float(next(each for each in weights if self.expected(each).max() < margin) + reliably * self._to_spare)

    @property
    def weight_for_own_figure(self) -> float:
        """The total weight at which the most central quantile is `ok`, and not `estimated`, in 97% of draws."""
        return 100 * USUAL_NATS / max(map(to_nearer_end, self.mechanism.quantiles)) / self._rate + self._to_spare

    @property
    def _to_spare(self) -> float:
        return RELIABLE_DEVIATIONS * noise.deviation(
            self.mechanism.max_weight, self.mechanism.budget.share(COUNT_SHARE)
        )

    @property
    def _alone_from(self) -> float:
        return BorrowedQuantiles(self.mechanism).alone_from

    @property
    def _rate(self) -> float:
        return self.mechanism.rate(1 - ROUGH_SHARE - COUNT_SHARE)
