"""Nested levels and breakdowns, from the spec to the published tables."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from tests.support.in_process import command_line
from tests.support.releases import HOMES, MIX, PRICE, run_inline, write_spec
from veilmark import BadInput
from veilmark_store.spec import load_spec

MAP = "code,region,State\n1,Coast,CA\n2,Coast,CA\n3,Valley,CA\n4,CA,OR\n5,Desert,NV\n"
PLACES = pd.DataFrame(
    {"zip": range(1, 6), "region": ["Coast", "Coast", "Valley", "CA", "Desert"], "state": ["CA"] * 3 + ["OR", "NV"]}
).assign(all="all")
LEVELS = {"column": "zip", "map": "map.csv", "levels": ["all", "state"]}
BY = {"type": ["house", "unit"], "rooms": {"edges": [3]}}
EXACT = {"max_weight": 1000}


@pytest.fixture
def rows(tmp_path):
    rng, count = np.random.default_rng(1), 1200
    frame = pd.DataFrame(
        {
            "brokerage": rng.integers(0, 150, count),
            "agent": rng.integers(0, 2, count),
            "zip": rng.integers(1, 5, count),
            "price": rng.integers(1000, 9000, count),
            "type": rng.choice(["house", "unit", "barn"], count),
            "rooms": rng.integers(1, 6, count),
        }
    )
    (tmp_path / "sales").mkdir()
    frame.to_parquet(tmp_path / "sales/a.parquet")
    (tmp_path / "map.csv").write_text(MAP)
    return frame.merge(PLACES)


def spec(folder, *statistics, epsilon=10**9, regions=LEVELS):
    return write_spec(folder, {"time": None, "budget": 10**10}, epsilon=epsilon, regions=regions, statistic=statistics)


def figures(table, level, keys, column):
    return table[table["level"] == level].set_index(["region", *keys])[column]


def test_each_level_and_breakdown_has_the_figure_that_pandas_gives(tmp_path, rows):
    run = run_inline(spec(tmp_path, HOMES | EXACT | {"by": BY}, MIX | EXACT))
    homes, listed = run.table("homes"), rows[rows["type"] != "barn"]
    assert list(homes) == ["region", "epsilon", "level", "type", "rooms", "count", "margin", "status"]
    assert len(homes) == (1 + 3 + 4) * 4
    bands = np.where(listed["rooms"] < 3, "<3", ">=3")
    for level in ("all", "state", "region"):
        plain = listed.groupby([level, "type", bands]).size().to_dict()
        published = figures(homes, level, BY, "count").round()
        assert published[published != 0].to_dict() == plain
        for table in (run.table("homes.totals"), run.table("mix")):
            totals = table[table["level"] == level].groupby("region")["count"].sum().round()
            assert totals[totals != 0].to_dict() == listed.groupby(level).size().to_dict()


def test_an_agent_in_two_regions_is_one_agent_in_their_state(tmp_path, rows):
    volume = PRICE | EXACT | {"sum_per": "agent", "quantiles": [0.5], "by": {"type": ["house", "unit"]}}
    run = run_inline(spec(tmp_path, volume, HOMES | EXACT | {"per": "agent"}))
    for level in ("all", "state", "region"):
        agents = rows.drop_duplicates([level, "brokerage", "agent"]).groupby(level).size()
        assert figures(run.table("homes"), level, [], "count")[agents.index].round().tolist() == agents.tolist()
        volumes = rows[rows["type"] != "barn"].groupby([level, "type", "brokerage", "agent"])["price"].sum()
        medians = figures(run.table("price"), level, ["type"], "value")
        for group, values in volumes.groupby(level=[0, 1]):
            assert (values < medians[group]).mean() <= 0.51
            assert (values <= medians[group]).mean() >= 0.49


def test_bands_of_size_can_be_broken_down(tmp_path, rows):
    regions = {"unit_size": [8], "levels": ["all"]}
    run = run_inline(spec(tmp_path, HOMES | EXACT | {"by": {"type": ["house", "barn"]}}, regions=regions))
    band = np.where(rows.groupby("brokerage")["zip"].transform("size") < 8, "size 1 to 7", "size 8 or more")
    plain = rows.groupby([band, "type"]).size().drop("unit", level="type")
    assert figures(run.table("homes"), "region", ["type"], "count").round().to_dict() == plain.to_dict()


def test_noisy_counts_add_up_and_are_charged_once(tmp_path, rows):
    run = run_inline(spec(tmp_path, HOMES | {"by": BY}, epsilon=1))
    homes, state_of = run.table("homes"), PLACES.drop_duplicates("region").set_index("region")["state"]
    regions, states, nation = (homes[homes["level"] == level] for level in ("region", "state", "all"))
    summed = regions.groupby([regions["region"].map(state_of), *BY])["count"].sum()
    assert np.allclose(summed, states.set_index(["region", *BY])["count"][summed.index])
    assert np.allclose(states.groupby(list(BY))["count"].sum(), nation.groupby(list(BY))["count"].sum())
    for level, share in ((regions, 9 / 13), (states, 3 / 13), (nation, 1 / 13)):
        assert level["margin"].max() < 3 * np.log(10) / share
    assert run.manifest["epsilon"] == "1"


def test_the_noise_of_each_level_is_what_its_share_pays_for(tmp_path, rows):
    """Distinct counts are not adjusted to add up, so each level shows its own noise."""
    kinds = [f"kind {number}" for number in range(1000)]
    regions = LEVELS | {"level_shares": [1, 2, 5]}
    homes = run_inline(spec(tmp_path, HOMES | {"per": "agent", "by": {"type": kinds}}, epsilon=1, regions=regions))
    scales = homes.table("homes").groupby("level")["count"].apply(lambda noise: noise.abs().mean())
    assert scales[["all", "state", "region"]].tolist() == pytest.approx([3 * 8, 3 * 8 / 2, 3 * 8 / 5], rel=0.2)


def test_overall_share_sets_the_share_of_the_level_all_and_stands_in_at_each_level(tmp_path, rows):
    price = PRICE | {"overall_share": 0.2, "quantiles": [0.5], "max_margin": 20, "by": {"type": ["house", "unit"]}}
    path = spec(tmp_path, price, epsilon=100)
    release = load_spec(path)
    shares = {"all": Fraction(1, 5), "state": Fraction(1, 5), "region": Fraction(3, 5)}
    assert release.level_shares(release.statistics[0]) == shares
    table = run_inline(path).table("price").set_index("region")
    for empty in ("NV", "Desert"):
        assert table.loc[empty, "status"].tolist() == ["all_regions"] * 2
        assert (
            table.loc[empty, ["type", "value"]].values.tolist() == table.loc["all", ["type", "value"]].values.tolist()
        )


def test_plan_shows_the_shares_and_show_picks_a_level(tmp_path, rows, capsys, monkeypatch):
    veilmark, path = command_line(capsys, monkeypatch), spec(tmp_path, HOMES)
    assert "state (3 regions) gets 23.1% of homes" in veilmark("plan", path).out
    run_inline(path)
    shown = veilmark("show", "prices", "--level", "state", "--json", "--store", tmp_path / "veilmark-store").json
    assert [row["region"] for row in shown] == ["CA", "OR", "NV"]


@pytest.mark.parametrize(
    ("regions", "statistic", "text", "cause"),
    [
        (LEVELS, HOMES, MAP + "6,Coast,OR\n", "line 7: the region Coast lies in both CA and OR"),
        (LEVELS, HOMES, MAP + "6,Hills,\n", "line 7: the state is empty"),
        (LEVELS | {"levels": ["county"]}, HOMES, MAP, "no column for the level 'county'"),
        (LEVELS | {"levels": ["state", "all"]}, HOMES, MAP, "comes first"),
        (LEVELS | {"level_shares": [1, 2]}, HOMES, MAP, "one number for each of all, state, region"),
        ({"column": "zip", "values": [1], "levels": ["state"]}, HOMES, MAP, "needs a map"),
        (LEVELS, MIX | {"by": BY}, MAP, "takes no breakdown"),
        (LEVELS, HOMES | {"by": {"Level": [1]}}, MAP, "own column named 'level'"),
        (LEVELS, HOMES | {"by": {"a": list(range(40)), "b": list(range(40))}}, MAP, "the limit is 1,000"),
    ],
)
def test_levels_and_breakdowns_that_cannot_work_are_refused(tmp_path, rows, regions, statistic, text, cause):
    (tmp_path / "map.csv").write_text(text)
    with pytest.raises(BadInput, match=cause):
        run_inline(spec(tmp_path, statistic, regions=regions))
