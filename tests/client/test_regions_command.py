import json
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

import veilmark
from tests.support.in_process import app
from tests.support.places import groups
from veilmark_steward.regions.united_states import us_centres
from veilmark_store.ledger import Ledger
from veilmark_store.objects import open_objects
from veilmark_store.region_map import RegionMap
from veilmark_store.spec import load_spec

SPEC = """
name = "benchmarks"
epsilon = [2, 8]
[dataset]
name = "sales"
path = "sales.csv"
unit = "brokerage"
budget = 100
[regions]
column = "zip"
map = "map.csv"
[[statistic]]
name = "generous"
kind = "quantiles"
value = "price"
bounds = [1000, 1e7]
max_weight = 2
share = 3
[[statistic]]
name = "starved"
kind = "quantiles"
value = "price"
bounds = [1000, 1e7]
max_weight = 2
"""
SYDNEY_AND_DARWIN = "code,lat,lon,count\n2134,-33.88,151.1,4\n2000,-33.87,151.2,3\n0800,-12.46,130.84,7\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("VEILMARK_STORE", raising=False)
    monkeypatch.delenv("VEILMARK_BROKER", raising=False)
    (tmp_path / "spec.toml").write_text(SPEC)
    return tmp_path


@pytest.fixture
def regions(folder):
    """Run the command on places given as text or a frame. Gives the summary, with the map and the notices."""

    def invoke(places, *options, picture=False):
        if isinstance(places, pd.DataFrame) or "\n" in places:
            text = places if isinstance(places, str) else places.to_csv(index=False)
            (folder / "places.csv").write_text(text, encoding="utf-8")
            places = "places.csv"
        arguments = [places, "--out", "map.csv", "--json", *([] if picture else ["--no-picture"]), *options]
        result = CliRunner().invoke(app(), ["regions", *arguments], catch_exceptions=False)
        written = RegionMap.parse((folder / "map.csv").read_bytes(), "map.csv")
        return json.loads(result.stdout) | {"of": written.codes, "centres": written.centres, "said": result.stderr}

    return invoke


@pytest.fixture(scope="module")
def oregon():
    return us_centres().query("state == 'OR'").assign(count=3).reset_index(drop=True)


def named_sets(made):
    return {made["of"][min(group)]: group for group in groups(list(made["of"].values()), made["of"])}


def test_a_directory_of_zips_in_any_spelling_maps_every_zip(regions, folder):
    offices = ["2134", "02134-1001", "021341001", "02134", "94612", "94612.0", "94612", "94609", "94699"]
    made = regions("Office,Zip Code\n" + "".join(f"o,{code}\n" for code in offices), "--minimum", "4", picture=True)
    assert (made["smallest"], made["largest"]) == (4, 5)
    assert set(made["of"].values()) == {"Allston, MA 02134", "Oakland, CA 94612"}
    assert len(made["of"]) > 42_000
    assert all(len(code) == 5 for code in made["of"])
    assert made["of"]["09009"] == "Allston, MA 02134"  # military, with no centre
    assert "94699" in made["said"]
    assert (folder / "map.csv").read_text().splitlines()[0] == "code,region"
    colours = Image.open(folder / "map.png").getcolors(2**24)
    assert len([colour for pixels, colour in colours if pixels > 10_000 and min(colour) < 255]) == 2


def test_australian_codes_are_not_taken_for_zips(regions):
    made = regions(SYDNEY_AND_DARWIN, "--with-centres")
    assert set(named_sets(made).values()) == {frozenset({"2134", "2000"}), frozenset({"0800"})}
    assert made["centres"]["0800"] == (-12.46, 130.84)


def test_a_file_from_a_european_spreadsheet_gives_the_same_map_once_its_format_is_stated(regions):
    saved = "2134;-33,880;151,100;4\r\n2000;-33,870;151,200;3\r\n0800;-12,460;130,840;7\r\n"
    columns = ["--header", "code,lat,lon,count", "--delimiter", ";"]
    with pytest.raises(veilmark.BadInput, match=r"ambiguous.*--decimal"):
        regions(saved, *columns)
    stated = regions("Offices\r\n" + saved, *columns, "--decimal", ",", "--skip-rows", "1")
    assert stated == regions(SYDNEY_AND_DARWIN)


def test_centres_may_come_from_another_file(regions, folder):
    (folder / "centres.csv").write_text(SYDNEY_AND_DARWIN)
    made = regions("postcode,count\n2134,6\n2135,1\n", "--centres", "centres.csv")
    assert (set(made["of"]), made["regions"], made["smallest"]) == ({"2134", "2135", "2000", "0800"}, 1, 7)


def test_zips_with_centres_of_their_own_get_their_zeros_and_their_towns(regions):
    made = regions("code,lat,lon,count\n2134,42.35,-71.13,7\n94612-1234,37.81,-122.27,7\n")
    assert made["of"] == {"02134": "Allston, MA 02134", "94612": "Oakland, CA 94612"}


@pytest.mark.parametrize("dump", ["CA.txt", "CA.zip"])
def test_full_canadian_postcodes_find_their_centres_in_a_geonames_dump(regions, folder, dump):
    towns = [("N9A", 'Windsor ("City" Centre)', 42.3, -83.0), ("H2X", "Montréal", 45.5, -73.6), ("H0H", "Pole", 90, 0)]
    text = "".join(f"CA\t{code}\t{town}\tProvince\tPR\t\t\t\t\t{lat}\t{lon}\t6\n" for code, town, lat, lon in towns)
    (folder / "CA.txt").write_text(text, encoding="utf-8")
    with zipfile.ZipFile(folder / "CA.zip", "w") as archive:
        archive.writestr("readme.txt", "about")
        archive.writestr("CA.txt", text)
    made = regions("code,count\nn9a 1a1,4\nN9A1B2,3\nH2X 1Y4,7\n", "--centres", dump)
    assert made["of"] == {"N9A": "Windsor, PR N9A", "H2X": "Montréal, PR H2X", "H0H": "Montréal, PR H2X"}


def test_a_short_state_is_refused_unless_allowed_and_an_empty_one_still_maps(regions):
    places = "code,lat,lon,state,count\na,45,-122,OR,7\nb,45.1,-122,WA,2\nc,45,-117,ID,0\n"
    with pytest.raises(veilmark.BadInput, match=r"WA: 2.*--allow-short"):
        regions(places, "--within-state")
    made = regions(places, "--within-state", "--allow-short")
    assert (made["regions"], set(made["under_minimum"])) == (3, {made["of"]["b"], made["of"]["c"]})


def test_a_name_always_means_the_same_codes_from_map_to_map(regions, oregon):
    meaning = named_sets(regions(oregon, "--minimum", "30"))
    assert named_sets(regions(oregon, "--minimum", "30", "--previous", "map.csv")) == meaning
    last = dict(meaning)
    for step in range(1, 4):
        places = oregon.assign(count=np.where(oregon.index % 200 == step, 0, 3))
        made = regions(places, "--minimum", "30", "--previous", "map.csv", "--keep-borders")
        now = named_sets(made)
        unchanged = {name for name, codes in last.items() if codes in now.values()}
        assert len(now) / 2 < len(unchanged) == made["names_kept"] < len(now)
        assert all(now[name] == last[name] for name in unchanged)
        assert not (set(now) - unchanged) & set(meaning)
        meaning, last = meaning | now, now


def test_a_spec_sizes_regions_for_its_weakest_statistic_and_tier(regions, oregon):
    release = load_spec("spec.toml")
    starved = release.statistics[1]
    weight = starved.weight_needed(release.budget_for(release.epsilon[0], starved))
    made = regions(oregon, "--spec", "spec.toml")
    assert (made["sized_for"]["statistic"], made["sized_for"]["epsilon"]) == ("starved", "2")
    assert made["smallest"] >= made["minimum"] == np.ceil(2 * weight)
    assert regions(oregon, "--spec", "spec.toml", "--weight-per-count", "2")["minimum"] == np.ceil(weight / 2)


def test_a_chain_in_the_directory_weighs_no_more_than_in_a_run(regions, oregon):
    directory = oregon.head(10).assign(firm=["chain"] * 8 + ["a", "b"], count=1)
    made = regions(directory, "--spec", "spec.toml", "--unit", "firm", "--allow-short")
    assert (made["regions"], made["largest"]) == (1, 4)


@pytest.fixture
def sales(folder, oregon):
    """Three brokerages with four sales each in every other zip."""
    zips = np.repeat(oregon["code"].to_numpy()[::2], 12)
    prices = np.random.default_rng(0).lognormal(13, 0.5, len(zips))
    rows = pd.DataFrame({"zip": zips, "brokerage": np.arange(len(zips)) // 4, "price": prices})
    rows.to_csv(folder / "sales.csv", index=False)
    return rows


def spent(folder):
    return Decimal(Ledger(open_objects(str(folder / "veilmark-store")), "sales").open_account().summary()["spent"])


def test_counts_from_the_dataset_are_charged_once_to_the_store_beside_the_spec(regions, oregon, sales, folder):
    home = folder / "elsewhere"
    home.mkdir()
    spec = home / "spec.toml"
    spec.write_text(SPEC.replace('"sales.csv"', '"../sales.csv"').replace('"map.csv"', '"../map.csv"'))
    counting = ["--count-from", str(spec), "--epsilon", "5", "--period", "first"]
    made = regions(oregon, *counting, "--spec", "spec.toml")
    assert made["counted_by"] == {"release": "benchmarks-counts", "epsilon": "5"}
    assert set(made["of"]) == set(oregon["code"])
    units = sales.groupby(sales["zip"].map(made["of"]))["brokerage"].nunique()
    assert len(units) == made["regions"] > 1
    assert units.min() > made["minimum"] / 2

    assert regions(oregon, *counting, "--spec", "spec.toml")["of"] == made["of"]
    with pytest.raises(veilmark.Conflict):
        regions(oregon.head(100), *counting)
    assert spent(home) == 5


@pytest.mark.parametrize(
    "fault", [("--method", "best"), ("--previous", "none.csv"), ("--out", "."), ("--minimum", "0")]
)
def test_a_mistake_in_the_options_costs_nothing(regions, oregon, sales, folder, fault):
    with pytest.raises(veilmark.BadInput):
        regions(oregon, "--count-from", "spec.toml", "--epsilon", "5", "--period", "first", *fault)
    assert not (folder / "veilmark-store").exists()


def test_a_name_from_the_file_cannot_start_a_formula(regions):
    assert regions("code,lat,lon,count,city\na,1,1,7,=1+1\x07\n")["of"] == {"a": "1+1 a"}


@pytest.mark.parametrize(
    ("places", "options", "cause"),
    [
        ("nowhere.csv", [], "no file"),
        ("code,count\n", [], "lists no places"),
        ("where,count\n94612,7\n", [], "--code"),
        ("code,lat,count\n94612,1,7\n", [], "only one of"),
        ("code,count\n94612,7\n,1\n", [], "row 2 has no code"),
        ("code,count\n94612,\n", [], "no number for count"),
        ("code,count\n94612,7\nN9A,7\n", [], "'N9A'.*--centres"),
        ("code,count\n3000,7\n2000,7\n4000,7\n2134,7\n", [], "--centres"),
        ("code,lat,lon\n=A1,1,1\n", [], "formula"),
        (SYDNEY_AND_DARWIN, ["--count", "offices"], "offices"),
        (SYDNEY_AND_DARWIN, ["--minimum", "15"], "together count 14"),
        (SYDNEY_AND_DARWIN, ["--minimum", "7", "--spec", "spec.toml"], "not both"),
        (SYDNEY_AND_DARWIN, ["--count-from", "spec.toml"], "needs --epsilon"),
        (SYDNEY_AND_DARWIN, ["--out", "places.csv"], "overwrite"),
        (SYDNEY_AND_DARWIN, ["--encoding", "runes"], "--encoding"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_the_old_map(regions, folder, places, options, cause):
    (folder / "map.csv").write_text("the old map")
    with pytest.raises(veilmark.BadInput, match=cause):
        regions(places, *options)
    assert (folder / "map.csv").read_text() == "the old map"
