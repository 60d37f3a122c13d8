"""Which files a run reads, and when it may start."""

import gzip
import itertools
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from tests.support.in_process import command_line
from tests.support.lake import homes, write_delta
from tests.support.releases import HOMES, Inline, reconciler, run_inline, write_spec
from veilmark_scheduler.input_files import find_input
from veilmark_steward.run.driving import poll
from veilmark_store.errors import BadData, NotReady
from veilmark_store.ledger import Ledger
from veilmark_store.periods import Period
from veilmark_store.published import Published
from veilmark_store.runs.events import Waiting
from veilmark_store.spec import load_spec


def spec(folder, dataset=None, **changes):
    return write_spec(
        folder, {"budget": 1e12} | (dataset or {}), statistic=[HOMES], regions=None, epsilon=1e9, **changes
    )


def write(folder, name, rows):
    (path := folder / "sales" / name).parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(rows).to_parquet(path)


def march(firms):
    return {"brokerage": list(firms), "closed": "2025-03-15"}


def published_count(records):
    return round(Published.of(records.objects, records.run).table("homes")["count"][0].as_py())


class Writing(Inline):
    """Calls `write` after each scan task."""

    def __init__(self, write):
        super().__init__()
        self.write = write

    def send(self, task):
        super().send(task)
        if task.name.startswith("scan"):
            self.write()

    @property
    def plans(self):
        return len({task.plan for task in self.sent})


@pytest.mark.parametrize(("month", "count", "plans"), [("2025-03", 100, 2), ("2025-04", 20, 1)])
def test_a_file_that_arrives_before_the_charge_is_read_if_it_is_in_the_window(tmp_path, month, count, plans):
    write(tmp_path, "month=2025-03/a.parquet", march(range(20)))
    late = iter([f"month={month}/b.parquet"])
    executor = Writing(lambda: [write(tmp_path, name, march(range(20, 100))) for name in late])
    records, driver = reconciler(spec(tmp_path), "2025-03", executor=executor)
    poll(driver.step, executor)
    assert (published_count(records), executor.plans) == (count, plans)


def test_a_folder_that_never_stops_growing_is_refused_uncharged(tmp_path):
    numbers = itertools.count()
    executor = Writing(lambda: write(tmp_path, f"{next(numbers)}.parquet", march([1])))
    executor.write()
    records, driver = reconciler(spec(tmp_path), "2025-03", executor=executor)
    with pytest.raises(BadData, match=r"changed while it was being read.*dataset\.ready"):
        poll(driver.step, executor)
    assert Ledger(records.objects, "sales").account().charges == {}


def test_a_table_that_never_stops_changing_is_read_at_the_last_plans_snapshot(tmp_path):
    sizes = itertools.count(10, 10)
    executor = Writing(lambda: write_delta(tmp_path / "sales", homes(next(sizes)), mode="overwrite"))
    executor.write()
    records, driver = reconciler(spec(tmp_path), "2025-03", executor=executor)
    poll(driver.step, executor)
    assert (published_count(records), executor.plans) == (30, 3)


def test_a_run_whose_marker_is_withdrawn_before_the_charge_waits(tmp_path):
    write(tmp_path, "a.parquet", march(range(20)))
    (marker := tmp_path / "sales/_SUCCESS").touch()
    with pytest.raises(NotReady, match="marker"):
        run_inline(spec(tmp_path, {"ready": "_SUCCESS"}), "2025-03", executor=Writing(marker.unlink))


def test_files_are_read_by_their_content_whatever_their_suffix(tmp_path):
    write(tmp_path, "late.parquet.gzip", march(range(12)))
    write(tmp_path, "part-0-ab12.c000", march(range(12, 24)))
    for number, (name, pack) in enumerate([("0000_part_00", bytes), ("0001_part_00.gz", gzip.compress)], 2):
        text = pd.DataFrame(march(range(12 * number, 12 * number + 12))).to_csv(index=False)
        (tmp_path / "sales" / name).write_bytes(pack(text.encode()))
    assert round(run_inline(spec(tmp_path), "2025-03").table("homes")["count"].sum()) == 48


@pytest.mark.parametrize(
    ("content", "name"),
    [(b"ORC\x11\x00", "ORC"), (b"Obj\x01\x04", "Avro"), (gzip.compress(b'{"brokerage": 1}\n'), "JSON")],
    ids=["orc", "avro", "json"],
)
def test_a_file_of_another_format_is_refused_by_name(tmp_path, content, name):
    (tmp_path / "sales").mkdir()
    (tmp_path / "sales/000000_0").write_bytes(content)
    with pytest.raises(BadData, match=f"000000_0 is {name}"):
        run_inline(spec(tmp_path), "2025-03")


def test_check_names_the_files_that_are_not_read(tmp_path, capsys, monkeypatch):
    for name in ("a.parquet", "_late.parquet"):
        write(tmp_path, name, march(range(3)))
    assert "_late.parquet" in command_line(capsys, monkeypatch)("check", spec(tmp_path), "--period", "2025-03").err


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Asia/Tokyo"])
@pytest.mark.parametrize("layout", ["dt=%Y-%m-%d", "year=%Y/month=%m/day=%d", "month=%Y-%m", "date=%Y-%m-01"])
def test_partitions_cut_in_utc_give_the_whole_local_month(tmp_path, zone, layout):
    hours = [pd.date_range(start, periods=96, freq="h", tz="UTC") for start in ("2025-02-27", "2025-03-30")]
    rows = pd.DataFrame({"closed": hours[0].append(hours[1]), "brokerage": range(192)})
    for name, part in rows.groupby(rows["closed"].dt.strftime(layout)):
        write(tmp_path, f"{name}/p.parquet", part)
    expected = (rows["closed"].dt.tz_convert(zone).dt.month == 3).sum()
    path = spec(tmp_path, {"timezone": zone})
    assert round(run_inline(path, "2025-03").table("homes")["count"].sum()) == expected
    assert len(find_input(load_spec(path), "2025-03").files) == (5 if "%d" in layout else 2)


@pytest.mark.parametrize(
    ("zone", "midnight"),
    [("UTC", "2025-04-01T00"), ("America/Los_Angeles", "2025-04-01T07"), ("Asia/Tokyo", "2025-03-31T15")],
)
def test_a_period_is_over_at_midnight_in_the_datasets_zone(tmp_path, monkeypatch, zone, midnight):
    write(tmp_path, "a.parquet", march([1]))
    release, end = load_spec(spec(tmp_path, {"timezone": zone})), datetime.fromisoformat(midnight).replace(tzinfo=UTC)
    before = end - timedelta(seconds=1)
    monkeypatch.setattr("veilmark_scheduler.input_files.now", lambda: before)
    with pytest.raises(NotReady, match="not over"):
        find_input(release, "2025-03")
    monkeypatch.setattr("veilmark_scheduler.input_files.now", lambda: end)
    assert len(find_input(release, "2025-03").files) == 1
    assert [str(Period.last_complete(1, moment, zone)) for moment in (before, end)] == ["2025-02", "2025-03"]


def test_a_run_is_overdue_by_the_hours_since_midnight_in_the_datasets_zone(tmp_path):
    records, driver = reconciler(spec(tmp_path, {"timezone": "Asia/Tokyo"}, overdue_hours=2), "2999-03")
    with pytest.raises(NotReady, match="not over in Asia/Tokyo"):
        driver.step()
    (name,) = (name for name in records.names() if name.startswith("waiting"))
    assert records.read(name, Waiting).overdue_at == datetime(2999, 3, 31, 17, tzinfo=UTC)
