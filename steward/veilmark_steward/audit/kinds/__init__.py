"""Each kind's part of the audit: its hard `cases`, and the `features` of its results that could betray a unit."""

from typing import assert_never

import pyarrow as pa

from veilmark_engine.weights import Floats
from veilmark_steward.audit.cases import Case
from veilmark_steward.audit.kinds import calibration, count, flows, panels, quantiles, scaled, table, totals
from veilmark_store.spec.count import CountStatistic
from veilmark_store.spec.flows import FlowsStatistic
from veilmark_store.spec.panels import PanelStatistic
from veilmark_store.spec.quantile import QuantileStatistic
from veilmark_store.spec.release import AnyStatistic
from veilmark_store.spec.table import TableStatistic
from veilmark_store.spec.totals import TotalStatistic


def all_cases() -> list[Case]:
    return [
        case for part in (quantiles, table, count, calibration, totals, scaled, flows, panels) for case in part.cases()
    ]


def features(case: Case, statistic: AnyStatistic, results: pa.Table, regions: int) -> Floats:
    """What someone who knows both datasets would look at, as one row for each region, from published figures."""
    match statistic:
        case QuantileStatistic():
            return quantiles.features(case, statistic, results, regions)
        case TableStatistic():
            return table.features(case, statistic, results, regions)
        case CountStatistic():
            return count.features(case, statistic, results, regions)
        case TotalStatistic():
            return totals.features(case, statistic, results, regions)
        case FlowsStatistic():
            return flows.features(case, statistic, results, regions)
        case PanelStatistic():
            return panels.features(case, statistic, results, regions)
    assert_never(statistic)
