import numpy as np
import pandas as pd
import pytest

import veilmark
from tests.support.places import greedy_by_brute_force, groups
from veilmark_steward.regions.united_states import us_centres

BORDER = pd.DataFrame(
    {
        "code": ["48226", "48104", "N9A", "N6A"],
        "lat": [42.33, 42.27, 42.31, 42.99],
        "lon": [-83.05, -83.73, -83.03, -81.25],
        "count": [4, 4, 4, 4],
    }
)


@pytest.fixture(scope="module")
def california():
    zips = us_centres().query("state == 'CA'").sample(300, random_state=1).sort_values("code")
    return zips.assign(count=np.random.default_rng(1).geometric(0.5, 300))


def sets(result):
    return groups(result["region"], result["code"])


def test_greedy_on_real_zips_matches_brute_force(california):
    twin = greedy_by_brute_force(*(california[column].to_numpy() for column in ("lat", "lon", "count")), 7)
    assert sets(veilmark.cluster(california, minimum=7, method="greedy")) == groups(twin, california["code"])


def test_the_map_follows_the_rows_and_does_not_depend_on_their_order(california):
    shuffled = california.sample(frac=1, random_state=2)
    result = veilmark.cluster(shuffled, minimum=20)
    assert list(result) == ["code", "region"]
    assert result["code"].tolist() == shuffled["code"].tolist()
    assert result.sort_values("code", ignore_index=True).equals(veilmark.cluster(california, minimum=20))
    assert result.merge(california).groupby("region")["count"].sum().min() >= 20
    assert result["region"].str.fullmatch(r"[A-Z][\w ]+, CA 9\d{4}").all()


def test_canadian_codes_stay_apart_without_a_country_column():
    assert sets(veilmark.cluster(BORDER, minimum=7)) == {frozenset({"48226", "48104"}), frozenset({"N9A", "N6A"})}


@pytest.mark.parametrize("column", ["country", "state"])
def test_stated_borders_are_kept(column):
    places = BORDER.assign(code=list("abcd"), **{column: list("XXYY")})
    result = veilmark.cluster(places, minimum=7, within_state=column == "state")
    assert sets(result) == {frozenset("ab"), frozenset("cd")}


def test_repeated_codes_add_up_and_numbers_stay_numbers():
    places = pd.DataFrame({"code": [2134, 2134, 10], "lat": [0, 0, 1], "lon": 0, "count": [3, 4, 7]}, index=[5, 5, 5])
    assert sets(veilmark.cluster(places, minimum=7)) == {frozenset({2134}), frozenset({10})}


@pytest.mark.parametrize(
    ("places", "options", "cause"),
    [
        (BORDER.head(2), {"minimum": 9}, "all places together count 8"),
        (BORDER.head(3), {}, "CA: 4"),
        (BORDER, {"minimum": 0}, "above 0"),
        (BORDER, {"minimum": float("nan")}, "above 0"),
        (BORDER, {"method": "best"}, "compact or greedy"),
        (BORDER, {"within_state": True}, "no state"),
        (BORDER.head(0), {}, "between 1 and"),
        (BORDER.drop(columns="count"), {}, "lacks count"),
        (BORDER.assign(count=-1), {}, "at least 0"),
        (BORDER.assign(lat=[1, None, 1, 1]), {}, "'48104' has no number for lat"),
        (BORDER.assign(lat=-120), {}, "swapped"),
        (BORDER.assign(code=["a", None, "b", "c"]), {}, "row 2"),
        (BORDER.assign(code="1", country=["US", "DE", "US", "US"]), {}, "US and DE"),
    ],
)
def test_bad_input_names_its_cause(places, options, cause):
    with pytest.raises(veilmark.BadInput, match=cause):
        veilmark.cluster(places, **{"minimum": 7} | options)
