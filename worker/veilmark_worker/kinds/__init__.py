"""The kinds of statistic. Each has a folder of its own, and a case in `kind_of`."""

from typing import assert_never

from veilmark_store.spec.count import CountStatistic
from veilmark_store.spec.flows import FlowsStatistic
from veilmark_store.spec.panels import EmployerEffectsStatistic, EmployerMovesStatistic, HistoriesStatistic
from veilmark_store.spec.quantile import QuantileStatistic
from veilmark_store.spec.release import AnyStatistic
from veilmark_store.spec.table import TableStatistic
from veilmark_store.spec.totals import MeanStatistic, RatioStatistic, SumStatistic
from veilmark_worker.kinds.base import Earlier, Kind
from veilmark_worker.kinds.count import Count
from veilmark_worker.kinds.flows import Flows
from veilmark_worker.kinds.panels import EmployerEffects, EmployerMoves, Histories
from veilmark_worker.kinds.quantiles import Quantiles
from veilmark_worker.kinds.table import Table
from veilmark_worker.kinds.totals import Mean, Ratio, Sum


def kind_of(statistic: AnyStatistic, earlier: Earlier | None = None) -> Kind[AnyStatistic]:
    earlier = earlier or Earlier()
    match statistic:
        case QuantileStatistic():
            return Quantiles(statistic, earlier)
        case TableStatistic():
            return Table(statistic, earlier)
        case CountStatistic():
            return Count(statistic, earlier)
        case SumStatistic():
            return Sum(statistic, earlier)
        case MeanStatistic():
            return Mean(statistic, earlier)
        case RatioStatistic():
            return Ratio(statistic, earlier)
        case FlowsStatistic():
            return Flows(statistic, earlier)
        case EmployerEffectsStatistic():
            return EmployerEffects(statistic, earlier)
        case HistoriesStatistic():
            return Histories(statistic, earlier)
        case EmployerMovesStatistic():
            return EmployerMoves(statistic, earlier)
    assert_never(statistic)
