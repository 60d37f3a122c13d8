"""`borrow = true`: from the parents' and earlier runs' rows to what the engine needs of them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmark_engine.quantiles.borrowing.guess import Figures, Known, Past
from veilmark_worker.kinds.base import Earlier

DRAWN = "_drawn"  # the table that the next level reads. It withholds nothing, whatever `max_margin` says


def known_of(earlier: Earlier, regions: int) -> list[Known]:
    parents = _figures(earlier.parents and earlier.parents[DRAWN])
    runs = [(run.months_ago, _figures(run.own), _figures(run.parents)) for run in earlier.past]
    return [
        Known(parents.get(region), [Past(ago, own[region], up.get(region)) for ago, own, up in runs if region in own])
        for region in range(regions)
    ]


def _figures(table: pa.Table | None) -> dict[int, Figures]:
    """Each region's own values. One that is withheld, or taken from all regions, says nothing of the region."""
    if table is None:
        return {}
    table = table.filter(pc.is_in(table["status"], pa.array(["ok", "estimated"])))
    regions, starts = np.unique(table["region"].to_numpy(), return_index=True)
    columns = (np.split(table[name].to_numpy(), starts[1:]) for name in ("quantile", "value", "margin"))
    return dict(zip(regions.tolist(), map(Figures, *columns), strict=False))
