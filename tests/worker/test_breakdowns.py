"""`by`, `levels` and `sum_per` together, against pandas, when rows come in many batches, scans and buckets."""

import numpy as np
import pandas as pd
import pytest

from tests.support.preparing import in_small_pieces, preparation
from tests.support.releases import sales, write_spec
from veilmark_engine.calibration.result import Calibration
from veilmark_engine.totals.amounts import capped_totals
from veilmark_engine.weights import TICKS
from veilmark_worker.prepare.histograms import read_histograms

CAP, CAP_ON_AMOUNTS = 4, 3e6
BY = {"type": ["house", "unit"], "rooms": [1, 2, 3, 4]}  # and some rows have five rooms
PRICE = {"kind": "quantiles", "value": "price", "bounds": [1000, 1e9], "max_weight": CAP}
STATISTICS = [
    {"name": "homes", "kind": "count", "by": BY, "max_weight": CAP},
    {"name": "agents", "kind": "count", "by": BY, "per": "agent", "max_weight": "auto"},
    {"name": "price", "by": {"type": BY["type"]}, "borrow": True} | PRICE,
    {"name": "volume", "by": BY, "sum_per": "agent", "borrow": True} | PRICE,
    {"name": "total", "kind": "sum", "value": "price", "by": BY, "sum_per": "agent"},
]
STATES = {"Hills": "CA", "Plains": "NV", "Coast": "CA", "Desert": "NV"}
REGIONS = {
    "map": {"column": "area", "map": "map.csv", "levels": ["state"]},
    "sizes": {"unit_size": [2, 10], "levels": ["all"]},
}


@pytest.fixture
def rows(tmp_path):
    """Each large unit has rows in every file."""
    frame = sales(240).assign(area=np.random.default_rng(1).choice(list(STATES), 240))
    (tmp_path / "sales").mkdir()
    frame[::2].to_parquet(tmp_path / "sales" / "a.parquet")
    frame[1::2].to_csv(tmp_path / "sales" / "b.csv", index=False)
    lines = (f"{area},{area},{state}\n" for area, state in STATES.items())
    (tmp_path / "map.csv").write_text("code,region,state\n" + "".join(lines))
    return frame


def by_pandas(rows, statistic, level):
    """Each group's weight, or its weighted sum in caps. Rows are merged and weighed within the level."""
    keys = [level, *statistic.by]
    for name in statistic.by:
        rows = rows[rows[name].isin(BY[name])].astype({name: str})
    if statistic.entity:
        rows = rows.groupby([*keys, "brokerage", "agent"], as_index=False)["price"].sum()
    parts = rows["price"] / CAP_ON_AMOUNTS if statistic.caps_amounts else pd.Series(1.0, rows.index)
    most = 1 if statistic.caps_amounts else CAP
    weighted = parts * np.minimum(1, most / parts.groupby(rows["brokerage"]).transform("sum"))
    return weighted.groupby([rows[key] for key in keys]).sum().to_dict()


def by_prepare(plan, workspace, statistic, level):
    notes, found = workspace.done(plan.histogram_tasks), {}
    for batch in level.batches:
        histograms = read_histograms(workspace, notes, plan, statistic.with_calibration(Calibration(CAP)), batch)
        for group, each in zip(plan.groups(statistic, batch), histograms, strict=True):
            region, breakdown = divmod(group, len(statistic.breakdowns))
            ticks = capped_totals(each, [CAP_ON_AMOUNTS])[0] if statistic.caps_amounts else each.ticks.sum()
            if ticks:
                found[level.regions[region], *statistic.breakdowns[breakdown]] = ticks / TICKS
    return found


@pytest.mark.parametrize(("regions", "buckets"), [("map", 0), ("map", 3), ("sizes", 2)])
def test_every_group_of_every_level_has_the_weight_that_pandas_gives(tmp_path, rows, regions, buckets):
    spec = write_spec(tmp_path, {"time": None}, regions=REGIONS[regions], statistic=STATISTICS)
    sizes = rows.groupby("brokerage")["price"].transform("size")
    bands = np.select([sizes < 2, sizes < 10], ["size 1", "size 2 to 9"], "size 10 or more")
    rows = rows.assign(all="all", state=rows["area"].map(STATES), region=rows["area"] if regions == "map" else bands)
    with in_small_pieces(200), preparation(spec, buckets=buckets) as (plan, workspace):
        for statistic in plan.release.statistics:
            for level in plan.levels_of(statistic):
                expected = by_pandas(rows, statistic, level.name)
                if statistic.entity and level.name not in (*plan.release.levels, "region"):
                    # A level that is not published keeps the rows of the finest regions.
                    finest = pd.Series(by_pandas(rows, statistic, "region"))
                    expected = {("all", *key): total for key, total in finest.groupby(level=[1, 2]).sum().items()}
                found = by_prepare(plan, workspace, statistic, level)
                assert found == pytest.approx(expected, rel=1e-3), (statistic.name, level.name)
