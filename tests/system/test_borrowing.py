"""`borrow = true`, from the spec to the published tables."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.in_process import command_line
from tests.support.releases import HOMES, MIX, Inline, reconciler, run_inline, write_months, write_spec
from veilmark import BadInput
from veilmark_steward.run.driving import poll
from veilmark_steward.run.stores import release_and_store
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.plan import Plan
from veilmark_store.runs.records import RunRecords
from veilmark_store.spec import load_spec
from veilmark_worker.kinds.totals import Mean
from veilmark_worker.past import past_runs

PRICE = {"name": "price", "kind": "quantiles", "value": "price", "bounds": [1000, 1e9], "borrow": True}
MEAN = {"name": "price", "kind": "mean", "value": "price", "bounds": [0, 1e7], "borrow": True}
RATIO = MEAN | {"kind": "ratio", "over": "one", "over_bounds": [0, 1]}
MAP = "code,region,state\n1,Hills,CA\n2,Coast,CA\n3,Plains,NV\n4,Desert,NV\n"
REGIONS = {"column": "zip", "map": "map.csv"}
LEVELS = REGIONS | {"levels": ["state"]}
MEDIANS = {1: 3e6, 2: 5e5, 3: 5e4}
EXACT = 10**6


@pytest.fixture
def folder(tmp_path):
    """The Hills have rows only until February, and the Desert never has any."""
    rng, rows = np.random.default_rng(0), 1800
    sales = pd.DataFrame(
        {
            "zip": rng.choice([1, 2, 3], rows, p=[0.1, 0.7, 0.2]),
            "closed": pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(0, 90, rows), unit="D"),
            "one": 1,
            "type": rng.choice(["house", "unit"], rows),
        }
    )
    sales["price"] = sales["zip"].map(MEDIANS) * rng.lognormal(0, 0.2, rows)
    write_months(tmp_path / "sales", sales.query("zip != 1 or closed < '2025-03-01'"))
    (tmp_path / "map.csv").write_text(MAP)
    return tmp_path


def spec(folder, *statistics, epsilon=EXACT, regions=REGIONS):
    dataset = {"unit": None, "one_row_per_unit": True, "budget": 10**9}
    return write_spec(folder, dataset, epsilon=epsilon, regions=regions, statistic=statistics or [PRICE])


def medians(run):
    return run.table("price").query("quantile == 0.5").set_index("region")


def stored(path, period):
    """A published run's plan, and its store."""
    name, objects = f"plan-{run_inline(path, period).manifest['plan']}", release_and_store(path, None)[1]
    return RunRecords(objects, RunId("prices", period)).read(name, Plan), objects


def past_of(path, period, batch="0", tier=0):
    plan, objects = stored(path, period)
    return list(past_runs(plan, tier, plan.release.statistics[0], batch, objects))


def test_an_empty_region_gets_an_estimate_and_a_large_one_its_own_figure(folder):
    run = run_inline(spec(folder), "2025-01")
    table = run.table("price")
    assert list(table) == ["region", "epsilon", "quantile", "value", "margin", "low", "high", "status"]
    assert (table["low"].le(table["value"]) & table["value"].le(table["high"])).all()
    assert set(table.query("region != 'Desert'")["status"]) == {"ok"}
    assert medians(run).loc["Hills", "value"] == pytest.approx(3e6, rel=0.15)
    assert set(table.query("region == 'Desert' and quantile in (0.05, 0.95)")["status"]) == {"estimated"}
    assert run.table("price.overall")["value"][2] == pytest.approx(5e5, rel=0.15)


@pytest.mark.parametrize(("regions", "region", "expected"), [(REGIONS, "Hills", 3e6), (LEVELS, "Desert", 5e4)])
def test_an_empty_region_follows_its_own_past_or_else_its_parent(folder, regions, region, expected):
    """A count that comes out high can send one draw astray, so this takes the middle one of nine."""
    path = spec(folder, regions=regions)
    for period in ("2025-01", "2025-02"):
        run_inline(path, period)
    drawn = [medians(run_inline(path, "2025-03", revision=revision)).loc[region, "value"] for revision in range(1, 10)]
    assert expected / 2.5 < np.median(drawn) < expected * 2.5


@pytest.mark.parametrize("statistic", [MEAN, RATIO | {"by": {"type": ["house", "unit"]}}])
def test_a_mean_or_ratio_of_an_empty_region_follows_its_past_or_its_parent_at_no_cost(folder, statistic):
    path = spec(folder, statistic, regions=LEVELS)
    february, march = (
        pd.concat(run_inline(path, period, revision=number).table("price") for number in range(1, 8)).set_index(
            "region"
        )
        for period in ("2025-02", "2025-03")
    )
    assert set(february.loc[["Hills", "Coast", "Plains", "CA", "NV"], "status"]) == {"ok"}
    for table, region, like in [(february, "Desert", "NV"), (march, "Hills", "Hills")]:
        # A weight that is noise alone passes for a real one now and then, so this takes the middle one of seven.
        assert table.loc[region, "status"].eq("estimated").mean() > 0.5
        assert table.loc[region, "value"].median() == pytest.approx(february.loc[like, "value"].median(), rel=0.2)
    assert list(load_spec(path).level_shares(load_spec(path).statistics[0])) == ["state", "region"]


def test_the_past_is_the_same_tiers_rows_for_each_region_and_breakdown_with_their_parents(folder):
    path = spec(folder, PRICE | {"by": {"type": ["house", "unit"]}}, epsilon=[1, 2], regions=LEVELS)
    january = run_inline(path, "2025-01")
    table, overall = (january.table(name).query("epsilon == 2") for name in ("price", "price.overall"))
    plan, _ = stored(path, "2025-03")
    for batch, region, parents in [
        (str(plan.region_map.regions.index("Plains")), "Plains", table.query("region == 'NV'")),
        (next(iter(plan.levels["state"].batches)), plan.levels["state"].regions[0], overall),
    ]:
        (past,) = past_of(path, "2025-03", batch, tier=1)
        assert past.months_ago == 2
        assert past.own["region"].to_pylist() == [0] * 5 + [1] * 5
        assert past.own["value"].to_pylist() == table.loc[table["region"] == region, "value"].tolist()
        assert past.parents["value"].to_pylist() == parents["value"].tolist()


def test_the_past_follows_the_categories_when_the_columns_of_by_change_places(folder):
    by = {"type": ["house", "unit"], "zip": [1, 2, 3]}
    january = run_inline(spec(folder, PRICE | {"by": by}), "2025-01").table("price")
    path = spec(folder, PRICE | {"by": dict(reversed(by.items()))})
    plan, _ = stored(path, "2025-02")
    (past,) = past_of(path, "2025-02", str(plan.region_map.regions.index("Coast")))
    coast = january.query("region == 'Coast' and quantile == 0.5").set_index(["zip", "type"])["value"]
    assert past.own["value"].to_pylist()[2::5] == coast[plan.release.statistics[0].breakdowns].tolist()


@pytest.mark.parametrize("fate", ["stands", "damaged", "deleted", "withdrawn"])
def test_a_charged_run_is_published_whatever_becomes_of_the_run_that_it_pins(folder, capsys, monkeypatch, fate):
    path = spec(folder, MEAN | {"bounds": "auto"})
    manifest = file_of(run_inline(path, "2025-01"), "").parent / "manifest.json"
    _, driver = reconciler(path, "2025-02", executor=(executor := Inline()))
    store = release_and_store(path, None)[1].url
    earlier, calibrate, send = [], Mean.calibrate, executor.send

    def noting(self, pooled, budget, later, earlier_cap):
        earlier.append(later.previous)
        return calibrate(self, pooled, budget, later, earlier_cap)

    def once_charged(task):
        if task.name == "calibrate-0" and fate == "damaged":
            manifest.write_bytes(b"damaged")
        if task.name == "calibrate-0" and fate == "deleted":
            manifest.unlink(missing_ok=True)
        if task.name == "calibrate-0" and fate == "withdrawn":
            command_line(capsys, monkeypatch)(
                "withdraw", "prices", "--period", "2025-01", "--reason", "bad", "--store", store
            )
        send(task)

    monkeypatch.setattr(Mean, "calibrate", noting)
    monkeypatch.setattr(executor, "send", once_charged)
    poll(driver.step, executor)
    assert [each is not None for each in earlier] == [fate == "stands"]


def test_a_plan_pins_no_withdrawn_or_later_run_and_the_statement_names_those_it_pins(folder, capsys, monkeypatch):
    path = spec(folder)
    runs = [run_inline(path, period) for period in ("2025-02", "2025-01")]
    assert all("no earlier run to borrow from" in statement(run) for run in runs)
    store = release_and_store(path, None)[1].url
    command_line(capsys, monkeypatch)("withdraw", "prices", "--period", "2025-02", "--reason", "bad", "--store", store)
    assert [str(run) for run in stored(path, "2025-03")[0].earlier] == ["prices/2025-01/1"]
    text = statement(run_inline(path, "2025-03"))
    assert "this same tier published in prices/2025-01/1. " in text
    assert "also carries what those runs" in text


def statement(run):
    return file_of(run, "statement.txt").read_text()


def file_of(run, name):
    return Path(run.location.removeprefix("file://"), str(EXACT), name)


@pytest.mark.parametrize(
    "change", [{"epsilon": 3}, {"statistic": PRICE | {"where": {"type": ["house"]}}}, {"damage": True}], ids=str
)
def test_nothing_is_borrowed_from_another_tier_another_figure_or_a_damaged_run(folder, change):
    january = run_inline(spec(folder), "2025-01")
    if "damage" in change:
        file_of(january, "price.parquet").write_bytes(b"damaged")
    path = spec(folder, change.get("statistic", PRICE), epsilon=change.get("epsilon", EXACT))
    assert past_of(path, "2025-02") == []


def test_a_region_that_keeps_its_name_but_not_its_codes_has_no_past(folder):
    path = spec(folder)
    run_inline(path, "2025-01")
    (folder / "map.csv").write_text(MAP.replace("1,Hills", "1,Coast").replace("4,Desert,NV", "4,Hills,CA"))
    regions = stored(path, "2025-02")[0].region_map.regions
    rows = {region: len(past_of(path, "2025-02", str(batch))[0].own) for batch, region in enumerate(regions)}
    assert rows == {"Coast": 5, "Plains": 5, "Hills": 0}


@pytest.mark.parametrize(
    ("regions", "keys", "shares"),
    [
        (REGIONS, {}, {"all": "1/16", "region": "15/16"}),
        (REGIONS, {"overall_share": 0.2}, {"all": "1/5", "region": "4/5"}),
        (LEVELS, {}, {"all": "1/16", "state": "15/64", "region": "45/64"}),
        (REGIONS | {"levels": ["all"]}, {}, {"all": "1/4", "region": "3/4"}),
        (None, {}, {"region": "1"}),
    ],
)
def test_the_parent_is_paid_for_from_the_statistics_own_budget(folder, regions, keys, shares):
    path = spec(folder, PRICE | keys, HOMES, epsilon=2, regions=regions)
    release, (plan, _) = load_spec(path), stored(path, "2025-01")
    price, homes = release.statistics
    spent = {level.name: plan.budget(0, price, next(iter(level.batches))).amount for level in plan.levels_of(price)}
    assert spent == {level: Fraction(share) for level, share in shares.items()}
    assert sum(release.level_shares(homes).values()) == 1
    assert plan.mechanisms[0] == "borrowed_quantiles/v1"


def test_max_margin_still_withholds(folder):
    table = run_inline(spec(folder, PRICE | {"max_margin": 0.0001}), "2025-01").table("price")
    assert set(table["status"]) == {"too_few_units"}
    assert table[["value", "low", "high"]].isna().all(axis=None)


@pytest.mark.parametrize("statistic", [HOMES, MIX, MEAN | {"kind": "sum"}, PRICE | {"method": "sampled"}])
def test_what_cannot_borrow_says_so(folder, statistic):
    with pytest.raises(BadInput, match="cannot borrow"):
        load_spec(spec(folder, statistic | {"borrow": True}))
