import pytest

from tests.support.releases import HOMES, run_inline
from tests.support.served import served, write_zips_release
from tests.support.servers import Redis
from veilmark_store.objects import open_objects
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.records import RunRecords


@pytest.fixture(scope="session")
def specs(tmp_path_factory):
    """`prices` has 2025-01 in a withdrawn and a corrected revision, and a withdrawn 2025-02. `rents` has 2025-01."""
    folder = tmp_path_factory.mktemp("specs")
    spec, objects = write_zips_release(folder), open_objects(str(folder / "veilmark-store"))
    for period, revision in [("2025-01", 1), ("2025-01", 2), ("2025-02", 1)]:
        run_inline(spec, period, revision=revision)
    for period in ("2025-01", "2025-02"):
        RunRecords(objects, RunId("prices", period)).withdraw("Sales were <b>doubled</b> in Zürich")
    run_inline(write_zips_release(folder, name="rents", regions=None, statistic=[HOMES]), "2025-01")
    return folder


@pytest.fixture(scope="session")
def store(specs):
    return open_objects(str(specs / "veilmark-store"))


@pytest.fixture(scope="module")
def served_http(specs, tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as redis, served(specs, redis) as client:
        yield client
