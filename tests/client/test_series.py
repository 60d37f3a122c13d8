"""`veilmark series` and `veilmark.series`, on runs that were really published."""

import io
import shutil

import pandas as pd
import pytest

import veilmark as api
from tests.support.in_process import command_line
from tests.support.keep_store import STORES
from tests.support.releases import HOMES, MIX, MONTHS, PRICE, run_inline, sales, write_months, write_spec
from veilmark_store.objects import open_objects
from veilmark_store.published import Published
from veilmark_store.runs.plan import Plan
from veilmark_store.runs.records import RunRecords
from veilmark_store.series import series_ending_with

TREND = ["trend", "trend_low", "trend_high", "change", "change_low", "change_high"]


@pytest.fixture
def veilmark(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("VEILMARK_STORE", str(tmp_path / "veilmark-store"))
    return command_line(capsys, monkeypatch)


@pytest.fixture
def publish(tmp_path, veilmark):
    write_months(tmp_path / "sales", sales())

    def publish(*periods, revision=1, **changes):
        spec = write_spec(tmp_path, {"budget": 10_000}, **{"epsilon": 20, "statistic": [HOMES]} | changes)
        return [run_inline(spec, period, revision=revision) for period in periods]

    return publish


def test_it_holds_each_periods_rows_and_a_later_run_moves_nothing(publish, veilmark):
    keys = {"epsilon": [10, 20], "statistic": [PRICE | {"by": {"type": ["house", "unit"]}}]}
    runs = publish(*MONTHS[:2], **keys)
    early = api.series("prices", "price")
    runs += publish(MONTHS[2], **keys)
    spent = veilmark("budget", "show", "sales", "--json").json
    found = api.series("prices", "price")
    own = list(runs[0].table("price").columns)
    assert list(found.columns) == ["period", "revision", *own, *TREND]
    for month, run in zip(MONTHS, runs, strict=True):
        pd.testing.assert_frame_equal(found[found["period"] == month][own].reset_index(drop=True), run.table("price"))
    pd.testing.assert_frame_equal(found[found["period"] < MONTHS[2]].reset_index(drop=True), early)
    moves = found.groupby(["region", "epsilon", "type", "quantile"])["trend"].diff()
    assert found["change"].to_numpy() == pytest.approx(moves.to_numpy(), abs=10, nan_ok=True)
    assert found["trend"].between(found["trend_low"], found["trend_high"]).all()

    one = found.query("region == 'OR' and epsilon == 10").reset_index(drop=True)
    options = ("series", "prices", "--region", "or", "--epsilon", "10")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(veilmark(*options, "--format", "csv").out)), one)
    pd.testing.assert_frame_equal(pd.DataFrame(veilmark(*options, "--json").json), one)
    assert "change_high" in veilmark(*options).out
    assert veilmark("budget", "show", "sales", "--json").json == spent


def test_a_run_about_to_be_published_gets_the_series_that_readers_will(publish, tmp_path):
    publish(*MONTHS, "2025-Q1", epsilon=[10, 20], statistic=[HOMES | {"max_weight": "auto"}])
    objects = open_objects(str(tmp_path / "veilmark-store"))
    run = Published.find(objects, "prices", "2025-02")
    plan = RunRecords(objects, run.run).read(f"plan-{run.manifest.plan}", Plan)
    found = series_ending_with(
        objects, plan, 1, "homes", run.table("homes", 20), run.manifest.accuracy[1].calibration.cap
    )
    later = api.series("prices", "homes", epsilon=20)
    pd.testing.assert_frame_equal(found.to_pandas(use_threads=False), later[later["period"] <= "2025-02"])
    assert later.query("period == '2025-Q1'")["change"].isna().all()


def test_a_runs_own_series_holds_no_figure_that_its_guarantee_does_not_cover(tmp_path):
    write_months(tmp_path / "sales", sales())
    price = {key: value for key, value in PRICE.items() if key != "max_margin"}
    for month, method in zip(MONTHS, ("joint", "sampled", "joint"), strict=True):
        run_inline(write_spec(tmp_path, {"allow_random_dp": True}, statistic=[price | {"method": method}]), month)
    run = Published.find(open_objects(str(tmp_path / "veilmark-store")), "prices", MONTHS[2])
    plan = RunRecords(run.objects, run.run).read(f"plan-{run.manifest.plan}", Plan)
    found = series_ending_with(run.objects, plan, 0, "price", run.table("price"))
    assert run.manifest.guarantee == "pure"
    assert found["period"].unique().to_pylist() == [MONTHS[0], MONTHS[2]]


def test_the_newest_revision_counts_and_a_withdrawn_one_is_marked_and_left_out(publish, veilmark):
    publish("2025-01", "2025-03")
    without = api.series("prices", "homes")
    publish("2025-02")
    publish("2025-02", revision=2, where={"type": "house"})
    veilmark("withdraw", "prices", "--period", "2025-02", "--revision", 2, "--reason", "Houses only")
    found = api.series("prices", "homes")
    withdrawn = found[found["period"] == "2025-02"]
    assert set(zip(withdrawn["revision"], withdrawn["status"], strict=True)) == {(2, "withdrawn")}
    assert withdrawn[TREND].isna().all(axis=None)
    pd.testing.assert_frame_equal(found.drop(withdrawn.index).reset_index(drop=True), without)
    assert "Houses only" in veilmark("series", "prices").err


def test_a_new_cap_or_map_leaves_the_change_empty_where_it_applies(publish, tmp_path):
    for name, rows in (("a", "CA,West,US\nOR,North,US\n"), ("b", "CA,West,US\nOR,North,US\nTX,West,US\n")):
        (tmp_path / f"{name}.csv").write_text(f"code,region,nation\n{rows}")
    publish("2025-01", regions={"column": "state", "map": "a.csv"})
    regions = {"column": "state", "map": "b.csv", "levels": ["nation"]}
    publish("2025-02", regions=regions, statistic=[HOMES | {"share": 2}])
    publish("2025-03", regions=regions, statistic=[HOMES | {"max_weight": 30}])
    found = api.series("prices", "homes")
    assert found.dropna(subset="change")[["period", "region"]].to_numpy().tolist() == [["2025-02", "North"]]
    assert set(found["level"]) == {"nation", "region"}
    assert api.series("prices", "homes", region="TX")["period"].tolist() == ["2025-02", "2025-03"]
    assert set(api.series("prices", "homes", level="nation")["region"]) == {"US"}


def test_a_tables_own_columns_are_keys_whatever_their_names(publish, tmp_path):
    write_months(tmp_path / "sales", sales().rename(columns={"type": "period", "rooms": "low"}))
    publish(*MONTHS[:2], statistic=[MIX | {"columns": {"period": ["house", "unit"], "low": {"edges": [3]}}}])
    found = api.series("prices", "mix", region="CA")
    assert (set(found["period"]), set(found["period_category"])) == (set(MONTHS[:2]), {"house", "unit"})
    assert found["change"].notna().sum() == 4


def test_it_reads_what_the_first_release_stored_and_names_what_is_missing(veilmark, tmp_path):
    shutil.unpack_archive(STORES / "format-1.zip", tmp_path)
    for statistic in ("price", "mix", "homes"):
        found = api.series("prices", statistic)
        assert (set(found["revision"]), set(found["epsilon"]), found["trend"].notna().all()) == ({2}, {1, 2}, True)
    for options, cause in [
        (["prices"], "choose a --statistic: price"),
        (["prices", "--statistic", "rent"], "it has price"),
        (["prices", "--statistic", "mix.rows"], "rows and not figures"),
        (["prices", "--statistic", "price", "--epsilon", "3"], "it has 1, 2"),
        (["prices", "--statistic", "price", "--region", "Nort"], "'North'"),
        (["rents"], "no run of rents"),
    ]:
        assert cause in veilmark("series", *options, code=2).err
