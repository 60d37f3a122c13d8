"""Survey weights. A histogram holds each row's weight as one more column of its cells, in steps of `RowWeight.step`."""

from veilmark_engine.weights import Histogram
from veilmark_store.spec.table import TableStatistic


def with_row_weights(statistic: TableStatistic, histogram: Histogram) -> Histogram:
    """The histogram of the table's own cells, in which a row of the greatest survey weight weighs as one row did.

    A cell's ticks are multiplied by a fraction of at most 1 and rounded down exactly. So a unit moves the result by at
    most its own ticks, and the table's sensitivity stays as it is.
    """
    if statistic.row_weight is None:
        return histogram
    most = statistic.row_weight.most_steps
    steps, (high, low) = histogram.cells[:, -1].clip(0, most), divmod(histogram.ticks, most)
    return Histogram.of(histogram.cells[:, :-1], high * steps + low * steps // most)
