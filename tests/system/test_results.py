"""What is published, against pandas."""

import re

import numpy as np
import pandas as pd
import pytest

from tests.support.releases import HOMES, MIX, PRICE, run_inline, sales, write_spec
from tests.support.shared import shared


def weighed(rows, unit, max_weight):
    return rows.assign(weight=np.minimum(1, max_weight / rows.groupby(unit)[unit].transform("size")))


def assert_quantiles_match(table, rows, region, value):
    assert table["value"].notna().all()
    for published in table.itertuples():
        own = rows[rows[region] == published.region].sort_values(value)
        shares = own["weight"].cumsum().to_numpy() / own["weight"].sum()
        low, high = own[value].to_numpy()[np.searchsorted(shares, published.quantile + np.array([-1e-6, 1e-6]))]
        assert low * (1 - 1e-4) <= published.value <= high * (1 + 1e-4)


@pytest.mark.parametrize("epsilon", [1e9, 1e12])
def test_at_a_huge_epsilon_every_kind_equals_pandas(folder, epsilon):
    statistics = [PRICE, PRICE | {"name": "volume", "sum_per": "agent", "max_weight": 2}, MIX, HOMES]
    spec = write_spec(
        folder, {"budget": epsilon}, epsilon=epsilon, window=2, where={"rooms": {"max": 4}}, statistic=statistics
    )
    run = run_inline(spec, "2025-03")
    rows = sales().query("closed >= '2025-02-01' and rooms <= 4 and state != 'TX'")
    totals = rows.groupby(["brokerage", "state", "agent"], as_index=False)["price"].sum()
    rows = weighed(rows, "brokerage", 3)

    assert_quantiles_match(run.table("price").query("region != 'WA'"), rows, "state", "price")
    assert_quantiles_match(
        run.table("volume").query("region != 'WA'"), weighed(totals, "brokerage", 2), "state", "price"
    )
    bands = pd.cut(rows["rooms"], [0, 2, 4, 9], right=False, labels=["<2", "[2,4)", ">=4"]).astype(str)
    mix = run.table("mix").set_index(["region", "type", "rooms"])["count"]
    expected = rows.groupby(["state", "type", bands])["weight"].sum().reindex(mix.index, fill_value=0)
    assert (len(mix), mix.to_list()) == (18, pytest.approx(expected.to_list(), abs=1e-3))
    homes = [*rows.groupby("state")["weight"].sum(), 0]
    assert run.table("homes")["count"].to_list() == pytest.approx(homes, abs=1e-3)


def test_melbourne_at_a_huge_epsilon_equals_pandas(tmp_path):
    data = shared("data/melbourne_sales.csv.gz")
    text = shared("specs/melbourne.toml").read_text().replace("../data", str(data.parent))
    (tmp_path / "spec.toml").write_text(text.replace("[1, 4]", "1e9").replace("budget = 12", "budget = 1e9"))
    rows = pd.read_csv(data).query("Method in ['S', 'SP', 'SA']").dropna(subset=["Price", "Regionname"])
    table = run_inline(tmp_path / "spec.toml", "2018-03").table("price")
    assert_quantiles_match(table.dropna(), weighed(rows, "SellerG", 1), "Regionname", "Price")
    assert table["value"].notna().sum() >= 5 * 5


def test_the_noise_of_each_tier_and_statistic_is_what_its_share_pays_for(folder):
    """Laplace noise has a mean size of max_weight / ε; over 8,000 empty regions 8% off is seven standard errors."""
    regions = {"column": "state", "values": [f"empty-{number}" for number in range(8000)]}
    statistics = [HOMES | {"share": 3}, HOMES | {"name": "light", "max_weight": 2}]
    run = run_inline(write_spec(folder, epsilon=[1, 4], regions=regions, statistic=statistics), "2025-01")
    for name, scale in (("homes", 3 / 0.75), ("light", 2 / 0.25)):
        for tier in (1, 4):
            counts = run.table(name, tier)["count"]
            assert counts.abs().mean() == pytest.approx(scale / tier, rel=0.08)
            assert counts.nunique() > 7990


def test_with_delta_the_noise_is_gaussian_at_the_rho_that_was_charged(folder):
    regions = {"column": "state", "values": [f"empty-{number}" for number in range(8000)]}
    run = run_inline(write_spec(folder, {"delta": 1e-9}, regions=regions, statistic=[HOMES]), "2025-01")
    assert run.manifest["guarantee"] == "zcdp"
    assert run.table("homes")["count"].std() == pytest.approx(3 / (2 * float(run.manifest["rho"])) ** 0.5, rel=0.06)


def test_a_withheld_region_shows_the_all_regions_figure_marked_as_such(folder):
    statistic = PRICE | {"overall_share": 0.5, "max_margin": 20, "quantiles": [0.5]}
    spec = write_spec(folder, {"budget": 1e9}, epsilon=1e9, window=3, statistic=[statistic])
    table = run_inline(spec, "2025-03").table("price")
    assert table["status"].to_list() == ["ok", "ok", "all_regions"]
    everywhere = weighed(sales().query("state != 'TX'"), "brokerage", 3).assign(state="WA")
    assert_quantiles_match(table.tail(1), everywhere, "state", "price")


def test_a_category_or_region_that_the_spec_lacks_appears_nowhere(folder):
    rare = sales(2).assign(closed=pd.Timestamp("2025-01-05"), type=["lighthouse", "house"], state=["CA", "Atlantis"])
    rare.to_parquet(folder / "sales/month=2025-01/rare.parquet")
    run = run_inline(write_spec(folder, statistic=[MIX | {"rows": True}]), "2025-01")
    assert set(run.table("mix")["type"]) == {"house", "unit"}
    for path in folder.glob("veilmark-store/releases/**/*.*"):
        assert not re.search(b"lighthouse|Atlantis", path.read_bytes())


def test_a_region_that_grows_from_nothing_keeps_its_shape(tmp_path, capsys):
    (tmp_path / "sales").mkdir()
    seen = set()
    for count in range(4):
        sales(count).assign(state="CA").to_parquet(tmp_path / "sales/rows.parquet")
        spec = write_spec(tmp_path, {"time": None}, statistic=[PRICE, MIX, HOMES])
        run = run_inline(spec, f"rows-{count}")
        tables = [run.table(name) for name in ("price", "mix", "homes")]
        seen.add((run.status, *((table.shape, tuple(table.dtypes)) for table in tables), *capsys.readouterr()))
    assert len(seen) == 1
