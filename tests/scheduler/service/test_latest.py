"""`latest` is the run that `veilmark show` prints, however the periods are named."""

import pytest

from tests.support.releases import HOMES, run_inline, sales, write_months, write_spec
from tests.support.served import served
from tests.support.servers import Redis
from veilmark_store.objects import open_objects
from veilmark_store.published import Published


@pytest.mark.parametrize(
    ("periods", "newest"),
    [(["week-9", "week-10"], "week-10"), (["2025-12", "2025-Q4"], "2025-Q4"), (["trial", "2025-01"], "2025-01")],
)
def test_correcting_an_older_period_does_not_make_it_the_latest(tmp_path, periods, newest):
    write_months(tmp_path / "sales", sales())
    spec = write_spec(tmp_path, {"time": None}, regions=None, statistic=[HOMES])
    for period in periods:
        run_inline(spec, period)
    run_inline(spec, periods[0], revision=2)
    with Redis(tmp_path) as redis, served(tmp_path, redis) as http:
        assert http.get("/v1/releases/prices/latest/results/homes").json()["period"] == newest
    assert Published.find(open_objects(str(tmp_path / "veilmark-store")), "prices").run.period == newest
