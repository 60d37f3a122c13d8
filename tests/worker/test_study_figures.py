"""A study's figures against ones worked out from the rows."""

import math
import warnings

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from scipy import stats

from tests.support.programs import program
from tests.support.releases import HOMES, PRICE, sales, write_spec
from tests.support.studies import study_inline
from veilmark_engine.weights import Histogram
from veilmark_scheduler import planner
from veilmark_worker.kinds.quantiles.study import rank_errors
from veilmark_worker.kinds.table.study import kl_divergence
from veilmark_worker.study import figures as reporting
from veilmark_worker.study.recommendation import recommendation
from veilmark_worker.study.targets import epsilon_reaching

EXACT = "1000000000"  # an ε at which there is no noise to speak of
HOSTILE = "</script><img src=x onerror=alert(1)>$\\frac$ 東京"
TABLE = {
    "name": "mix",
    "kind": "mwem",
    "columns": {"type": ["house", "unit"], "rooms": [1, 2, 3, 4, 5], "agent": [0, 1, 2, 3]},
    "marginals": 1,
    "queries": {"mean_rooms": {"by": "type", "coefficients": {"rooms": [1, 2, 3, 4, 5]}, "mean": True}},
}


def spec_on(folder, rows, dataset=None, **changes):
    rows.to_parquet(folder / "rows.parquet")
    return write_spec(folder, {"path": "rows.parquet", "time": None} | (dataset or {}), **changes)


def weighed(rows, max_weight):
    return rows.assign(weight=np.minimum(1, max_weight / rows.groupby("brokerage")["price"].transform("size")))


def only(cases, **wanted):
    (case,) = (case for case in cases if all(case[key] == value for key, value in wanted.items()))
    return case


def test_auto_is_studied_at_the_cap_that_it_chooses_beside_the_stated_caps(tmp_path):
    rows = sales(2000).assign(brokerage=np.arange(2000) // 20)
    auto = {"max_weight": "auto"}
    spec = spec_on(tmp_path, rows, statistic=[HOMES | auto, PRICE | auto | {"bounds": "auto"}], regions=None)
    figures = study_inline(spec, "all", epsilon=[EXACT], max_weights=(1,))
    homes = figures["statistics"]["homes"]
    assert homes["max_weight"] == figures["statistics"]["price"]["max_weight"] == "auto"
    assert only(homes["weighting"], max_weight=1)["count_error"] == pytest.approx(1900)
    assert only(homes["overall"], max_weight="auto")["count_error"] == pytest.approx(0, abs=0.01)
    assert f"auto ({only(homes['weighting'], max_weight='auto')['cap']:,.0f})" in figures["page"]


@pytest.fixture
def no_page(monkeypatch):
    """Charts cost most of a small study's time."""
    monkeypatch.setattr(reporting, "render", lambda *_: "")


def test_box_plots_are_compared_with_the_plain_quantiles_of_the_rows(tmp_path, no_page):
    rows = sales(3000).query("state != 'TX'")
    rows["price"] *= np.where(rows["brokerage"] == 1, 3, 1)  # the largest unit sells dearer homes
    spec = spec_on(tmp_path, rows, statistic=[PRICE], epsilon=int(EXACT))
    price = study_inline(spec, epsilon=(0.001, EXACT), runs=8, max_weights=(1, 100_000))["statistics"]["price"]

    assert (price["regions"], price["regions_with_rows"]) == (3, 2)
    ours = weighed(rows, 3).query("state == 'CA'").sort_values("price")
    exact, noisy = (only(price["by_region"], region="CA", epsilon=each) for each in (EXACT, "0.001"))
    weighted_median = ours["price"][ours["weight"].cumsum() >= ours["weight"].sum() / 2].iloc[0]
    assert (exact["rows"], exact["weight"]) == (len(ours), pytest.approx(ours["weight"].sum()))
    assert exact["true_median"] == pytest.approx(ours["price"].median(), rel=1e-5)
    assert exact["mad"] == pytest.approx(exact["true_median"] - weighted_median, rel=0.1)
    assert exact["accuracy"] == pytest.approx(1 - exact["mad"] / exact["true_median"])
    assert exact["weighting_median_shift"] == pytest.approx(weighted_median / exact["true_median"] - 1, rel=0.1)
    assert exact["noise_rank_error"] < 0.5 < 5 < exact["rank_error"]
    assert exact["rank_error"] == pytest.approx(exact["weighting_rank_error"], abs=0.5)
    assert noisy["noise_rank_error"] > 3

    gaps = {case["max_weight"]: case["weighting_rank_error"] for case in price["weighting"]}
    assert gaps[1] > gaps[3] > gaps[100_000] == 0
    example = only(price["examples"], region="CA")["methods"]["joint"]
    assert example["true"] == pytest.approx(ours["price"].quantile(example["quantiles"]).tolist(), rel=1e-5)
    assert np.shape(example["draws"]) == (5, 5)


def test_withheld_values_are_counted_and_still_measured(tmp_path, no_page):
    statistic = {key: value for key, value in PRICE.items() if key != "max_margin"}
    spec = spec_on(tmp_path, sales(), statistic=[statistic], regions=None)
    starved, rich = study_inline(spec, epsilon=(0.001, 1000), runs=20)["statistics"]["price"]["overall"]
    assert starved["withheld"] > 0.4
    assert starved["rank_error"] > 3
    assert rich["withheld"] == 0


def test_an_epsilon_is_a_tiers_and_unstudied_statistics_keep_their_share(tmp_path, no_page):
    regions = {"column": "state", "values": ["CA", "OR", "TX"]}
    spec = spec_on(tmp_path, sales(), statistic=[HOMES, PRICE | {"share": 3}], regions=regions)
    studied = study_inline(spec, epsilon=(2,), runs=1000, statistics=("homes",), max_weights=(3, 12))["statistics"]

    assert list(studied) == ["homes"]
    for case in studied["homes"]["weighting"]:
        # The size of Laplace noise has its scale for both its mean and its deviation.
        scale = case["max_weight"] / (2 / 4)
        assert case["noise_count_error"] == pytest.approx(scale, rel=0.13)
        assert case["noise_count_error_interval"] == pytest.approx(1.96 * scale / math.sqrt(3000), rel=0.2)


def test_a_unit_of_more_rows_than_any_max_weight_is_whole_in_the_truth(tmp_path, no_page):
    spec = spec_on(tmp_path, pd.DataFrame({"brokerage": np.ones(150_000, int)}), statistic=[HOMES], regions=None)
    (case,) = study_inline(spec)["statistics"]["homes"]["by_region"]
    assert (case["rows"], case["weight"]) == (150_000, pytest.approx(3, rel=1e-4))


def test_many_scans_and_batches_put_each_region_in_its_place(tmp_path, no_page, monkeypatch):
    monkeypatch.setattr(planner, "LEAST_SCAN_BYTES", 1)
    rows = sales().assign(state=lambda rows: rows["price"].astype(int) % 60)
    for part in range(2):
        rows[part::2].to_parquet(tmp_path / f"{part}.parquet")
    regions = {"column": "state", "values": list(range(70))}
    spec = write_spec(tmp_path, {"path": "*.parquet", "time": None}, statistic=[HOMES], regions=regions)
    cases = study_inline(spec, regions=("59", "3", "17", "65"))["statistics"]["homes"]["by_region"]

    chosen = weighed(rows, 3).groupby("state")["weight"].agg(["size", "sum"]).loc[[3, 17, 59]]
    assert [(case["region"], case["rows"]) for case in cases] == [
        (str(at), size) for at, size in chosen["size"].items()
    ]
    assert [case["weight"] for case in cases] == pytest.approx(chosen["sum"].tolist())


def test_tables_are_compared_inside_and_outside_their_workload(tmp_path, no_page):
    rows = sales(4000).assign(rooms=lambda rows: np.where(rows["type"] == "unit", 1, rows["rooms"]))
    table = TABLE | {"method": "paper", "rounds": 40, "replay": True}
    dataset = {"unit": None, "one_row_per_unit": True}
    spec = spec_on(tmp_path, rows, dataset, statistic=[table], regions=None, epsilon=int(EXACT))
    mix = study_inline(spec, methods=("auto",), held_out=("mean_rooms",))["statistics"]["mix"]

    paper, auto = (only(mix["overall"], method=method) for method in ("paper-replay", "auto"))
    assert auto["max_error"] < 1e-4
    assert paper["max_error"] < paper["error_bound"] == pytest.approx(2 * math.sqrt(math.log(40) / 40), rel=1e-3)
    # Fitted to single columns, the paper's method cannot know that every unit has one room.
    assert paper["query.mean_rooms"] > 0.8
    assert paper["outside_l1_error"] > 0.2
    assert paper["kl_divergence"] > 0.2

    views = {view["name"]: view for view in mix["examples"][0]["views"]}
    assert views["type × rooms"]["true"] == pd.crosstab(rows["type"], rows["rooms"]).to_numpy().ravel().tolist()
    assert views["mean_rooms"]["true"] == pytest.approx(rows.groupby("type")["rooms"].mean().tolist())
    assert [name for name, view in views.items() if view["in_workload"]] == ["type", "rooms", "agent"]


def test_a_wide_table_is_compared_on_its_marginals_and_its_rows(tmp_path, no_page):
    rows = pd.DataFrame(np.random.default_rng(0).integers(0, 20, (500, 4)), columns=list("abcd"))
    table = {"name": "wide", "kind": "mwem", "columns": {name: list(range(20)) for name in "abcd"}, "marginals": 1}
    dataset = {"unit": None, "one_row_per_unit": True}
    spec = spec_on(tmp_path, rows.assign(b=rows["a"]), dataset, statistic=[table], regions=None, epsilon=10_000)
    (case,) = study_inline(spec)["statistics"]["wide"]["overall"]
    assert case["l1_error"] < 0.05 < 0.5 < case["outside_l1_error"]
    assert "error_bound" not in case


def test_the_page_keeps_names_as_text_and_finds_one_region_among_many(tmp_path):
    names = [HOSTILE, *(f"region {number}" for number in range(39))]
    rows = sales(2000).assign(state=np.resize(names, 2000), price=0.0, type=HOSTILE)
    zeros = PRICE | {"bounds": [0, 1e6], "where": {"state": [HOSTILE]}}
    table = {"name": "mix", "kind": "mwem", "columns": {"type": [HOSTILE, "\x07"]}, "where": zeros["where"]}
    nothing = HOMES | {"name": "nothing", "where": {"type": ["castle"]}}
    regions = {"column": "state", "values": names}
    spec = spec_on(tmp_path, rows, statistic=[HOMES, zeros, table, nothing], regions=regions)
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        studied = study_inline(spec, epsilon=(0.01, 1), max_weights=(3,))
    assert studied["statistics"]["price"]["overall"][0]["accuracy"] is None

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
        page, troubles = playwright.chromium.launch(executable_path=program("chromium"), args=quiet).new_page(), []
        for event in ("request", "dialog", "pageerror", "console"):
            page.on(event, lambda happened: troubles.append(happened))
        page.set_content(studied["page"])
        assert page.locator(".notice").inner_text().startswith("NOT PRIVATE")
        assert page.get_by_text("No row counts towards this statistic").count() == 1
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 5
        homes = page.locator(".regions").first
        assert homes.locator("tbody tr").count() == 25
        homes.locator("input").fill("東京")
        assert homes.locator("tbody td:first-child").all_inner_texts() == [HOSTILE]
    assert not troubles


def test_a_rank_error_is_the_distance_to_the_ranks_that_a_value_holds():
    histogram = Histogram(np.array([10, 20, 30]), np.array([1, 2, 1]))
    cells, levels = np.array([20, 20, 15, 99, 0]), np.array([0.7, 0.9, 0.5, 0.5, 0.05])
    assert rank_errors(histogram, cells, levels) == pytest.approx([0, 15, 25, 50, 5])


def test_the_divergence_is_finite_where_a_cell_is_wrongly_empty():
    true, synthetic = np.array([30.0, 10, 0]), np.array([38.0, 0, 2])
    assert kl_divergence(true, synthetic) == pytest.approx(stats.entropy(true + 0.5, synthetic + 0.5))
    assert kl_divergence(true, true) == 0


@pytest.mark.parametrize(
    ("accuracies", "epsilon", "crossing"),
    [
        ((0.6, 0.8, 0.98), "10", 2),  # the error is 0.2 / ε
        ((0.95, 0.8, 0.98), "10", 2),
        ((0.9, 0.95, 0.99), "0.5", None),
        ((0.6, 0.95, 0.8), None, None),
        ((math.nan,) * 3, None, None),
    ],
)
def test_the_target_is_reached_where_accuracy_stays_at_it(accuracies, epsilon, crossing):
    found = epsilon_reaching(list(zip(("0.5", "1", "10"), accuracies, strict=True)), 0.9)
    assert found == {"epsilon": epsilon, "crossing": crossing and pytest.approx(crossing)}


def curve(accuracies, shift=0.0, shifts_by_cap=()):
    """A statistic's figures, for ε = 1, 2 and 4."""
    points = list(zip(("1", "2", "4"), accuracies, strict=True))
    case = {"method": "joint", "weighting_median_shift": shift}
    return {
        "methods": ["joint"],
        "regions_with_rows": 1,
        "overall": [case | {"epsilon": epsilon, "accuracy": accuracy} for epsilon, accuracy in points],
        "targets": [{"region": None, "method": "joint"} | epsilon_reaching(points, 0.95)],
        "weighting": [{"max_weight": cap, "weighting_median_shift": each} for cap, each in shifts_by_cap],
    }


@pytest.mark.parametrize(
    ("second", "epsilon", "words"),
    [
        (curve([0.8, 0.9, 0.96]), "4", "second needs the most"),
        (curve([0.96, 0.98, 0.99]), "2", "first needs the most"),
        (curve([0.4, 0.7, 0.85]), None, "Noise holds second to 85% at ε = 4. Try an ε about 3 times that"),
        (curve([0.8, 0.85, 0.87], -0.12, [(3, -0.12), (10, -0.04), (30, 0)]), None, "With max_weight = 10"),
        (curve([0.8, 0.85, 0.87], -0.12, [(3, -0.12)]), None, "moves second by 12%, and no ε removes that. No cap"),
    ],
)
def test_a_study_recommends_one_epsilon_for_the_release_or_says_what_would_help(second, epsilon, words):
    found = recommendation({"first": curve([0.9, 0.96, 0.99]), "second": second}, 0.95)
    assert found["epsilon"] == epsilon
    assert words in " ".join(found["sentences"])
