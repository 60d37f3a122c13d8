import json
import shutil
import tomllib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from veilmark_steward.demo.panel import generate_panel
from veilmark_steward.mobility import Options, prepare_release
from veilmark_store.errors import BadInput
from veilmark_store.spec.dataset import CsvFormat
from veilmark_store.spec.load import load_spec

KEY = ["worker", "year"]


@pytest.fixture(scope="module")
def panel():
    """A panel with second jobs, exact ties, zero wages and a plant of one."""
    rng = np.random.default_rng(0)
    main = generate_panel(400).drop(columns=["worker_effect", "employer_effect"])
    main["hours"] = rng.choice([20, 40], len(main))
    second = main.sample(300, random_state=0).assign(plant=lambda f: (f.plant + rng.integers(1, 5, 300)) % 5)
    second.loc[second.index[:200], "hours"] = rng.choice([10, 30, 50], 200)
    main.loc[rng.choice(len(main), 30), "wage"] = 0
    main.loc[(main.worker == 7) & (main.year < 2006), "plant"] = 99
    return pd.concat([main, second]).sample(frac=1, random_state=0).astype({"worker": str}).reset_index(drop=True)


class Steward:
    def __init__(self, folder):
        self.folder, self.notices = folder, []
        self.options = Options(
            data=str(folder / "panel.parquet"),
            out=folder / "out",
            dataset="workers",
            worker="worker",
            employer=("plant", "occupation"),
            year="year",
            wage="wage",
            hours="hours",
            covariates=("experience_squared",),
        )

    def fit(self, panel, **changes):
        panel.to_parquet(self.options.data)
        self.outcome = prepare_release(replace(self.options, **changes), self.notices.append)
        self.spec = load_spec(self.outcome.spec)
        rows = pd.read_parquet(self.spec.dataset.path).astype({"year": int})
        return rows.sort_values(KEY).reset_index(drop=True)

    def told(self, text):
        return any(text in notice for notice in self.notices)


@pytest.fixture
def steward(tmp_path):
    return Steward(tmp_path)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory, panel):
    """A steward whose folder holds a fit, which the tests that share it must leave alone."""
    steward = Steward(tmp_path_factory.mktemp("fitted"))
    steward.fit(panel)
    return steward


def plain_transitions(panel, small_plants):
    """The paper's steps in pandas, with dummies for the fit."""
    jobs = panel.assign(employer=panel.plant * 10 + panel.occupation)
    jobs = jobs.sort_values(["hours", "wage", "employer"], ascending=[False, False, True]).drop_duplicates(KEY)
    fit = jobs[(jobs.wage > 0) & ~jobs.plant.isin(small_plants)].copy()
    employers = pd.get_dummies(fit.employer)
    design = pd.concat([employers, pd.get_dummies(fit.year), fit.experience_squared], axis=1).astype(float)
    design -= design.groupby(fit.worker).transform("mean")
    wage = np.log(fit.wage) - np.log(fit.wage).groupby(fit.worker).transform("mean")
    solution = np.linalg.lstsq(design, wage, rcond=1e-10)[0]
    effects = pd.Series(solution[: employers.shape[1]], employers.columns)
    matches = (wage - design @ solution).groupby([fit.worker, fit.employer]).mean().round(6)

    def tenths(values):
        cuts = values.sort_values().iloc[[-(-len(values) * k // 10) - 1 for k in range(1, 10)]]
        return values.map(lambda value: 1 + ((cuts < value).sum() + (cuts <= value).sum()) // 2)

    employer_decile, match_decile = tenths(effects).to_dict(), tenths(matches).to_dict()
    held = jobs.set_index(KEY).employer.to_dict()
    rows = []
    for (worker, year), employer in sorted(held.items()):
        before = held.get((worker, year - 1))
        origin = 0 if before is None else employer_decile.get(before)
        if year > 2003 and before != employer and origin is not None and (worker, employer) in match_decile:
            rows.append([worker, year, origin, employer_decile[employer], match_decile[worker, employer]])
    return rows


def test_transitions_equal_a_plain_computation(steward, panel):
    rows = steward.fit(panel, min_plant_size=2)
    assert rows[[*KEY, "origin", "destination", "match"]].to_numpy().tolist() == plain_transitions(panel, [99])
    assert steward.told("zero, negative or missing wage")


@pytest.mark.parametrize("sample", [1, 0.5])
def test_given_the_classification_no_worker_changes_anothers_transitions(steward, panel, sample):
    settings = {"region": "region", "sample": sample}
    everyone = steward.fit(panel, min_plant_size=2, **settings)
    frozen = steward.folder / "frozen"
    (steward.options.out / "classification").rename(frozen)
    workers = panel.worker.unique()
    # Nobody; the first in the file; the plant of one; half of all; and all but a few, which empties whole employers.
    for gone in ([], workers[:1], ["7"], workers[::2], workers[6:]):
        others = steward.fit(panel[~panel.worker.isin(gone)], classification=str(frozen), **settings)
        pd.testing.assert_frame_equal(others, everyone[~everyone.worker.isin(gone)].reset_index(drop=True))


def test_the_frozen_first_year_stays_first_when_its_only_worker_is_removed(steward, panel):
    panel = panel[(panel.year > 2003) | (panel.worker == "1")]
    everyone = steward.fit(panel)
    others = steward.fit(panel[panel.worker != "1"], classification=str(steward.options.out / "classification"))
    assert 2004 in set(others.year)
    pd.testing.assert_frame_equal(others, everyone[everyone.worker != "1"].reset_index(drop=True))


def test_without_the_frozen_classification_one_worker_does_change_others(steward, panel):
    everyone = steward.fit(panel)
    others = steward.fit(panel[panel.worker != "3"])
    assert not others.equals(everyone[everyone.worker != "3"].reset_index(drop=True))


def test_a_sample_takes_workers_whole(steward, panel):
    everyone, sample = steward.fit(panel), steward.fit(panel, sample=0.3)
    assert 0.15 < sample.worker.nunique() / everyone.worker.nunique() < 0.45
    pd.testing.assert_frame_equal(sample, everyone[everyone.worker.isin(sample.worker)].reset_index(drop=True))
    assert "probability 0.3" in steward.spec.dataset.not_protected[-1]


def test_employer_effects_from_elsewhere_give_the_same_transitions(steward, panel):
    own = steward.fit(panel)
    effects = pd.read_parquet(steward.options.out / "classification/employers.parquet")
    effects.assign(employer_effect=effects.employer_effect + 2).to_csv(steward.folder / "theirs.csv", index=False)
    pd.testing.assert_frame_equal(steward.fit(panel, classification=str(steward.folder / "theirs.csv")), own)


def test_a_shuffled_european_csv_of_logs_gives_the_same_transitions(steward, panel):
    own = steward.fit(panel)
    saved = panel.assign(wage=np.log(panel.wage.where(panel.wage > 0)), plant=panel.plant.astype(str) + ".0")
    saved.rename(columns=str.upper)[::-1].to_csv(steward.folder / "p.csv", sep=";", decimal=",", encoding="utf-8-sig")
    again = steward.fit(panel, data=str(steward.folder / "p.csv"), wage_is_log=True, csv=CsvFormat(decimal=","))
    pd.testing.assert_frame_equal(again, own)


def test_a_thin_year_is_named_and_can_be_left_out(steward, panel):
    thin = panel[(panel.year != 2006) | (panel.worker.astype(int) % 3 == 0)]
    steward.fit(thin)
    assert [notice[:13] for notice in steward.notices if "thin year" in notice] == ["Warning: 2006"]
    assert set(steward.fit(thin, years=(2004, 2005, 2007)).year) == {2005, 2007}


def test_what_is_drafted_from_the_data_is_named_among_the_invariants(steward, panel):
    steward.fit(panel, region="region")
    drafted = steward.spec.dataset.conditional_on
    assert steward.spec.regions.values == tuple(sorted(panel.region.unique()))
    steward.fit(panel, region="region", regions=("South", 'No "one"'), years=tuple(range(2003, 2011)))
    assert steward.spec.regions.values == ("South", 'No "one"')
    assert steward.spec.dataset.conditional_on == drafted[:5]
    assert ["years" in drafted[5], "regions" in drafted[6]] == [True, True]


def test_only_a_changed_fit_gets_a_new_release_name_and_it_keeps_the_terms(steward, panel):
    steward.fit(panel, epsilon=("0.1", "0.25"), budget="7", store=str(steward.folder / "pinned"))
    first = steward.outcome.spec.read_text()
    steward.fit(panel)
    assert steward.outcome.spec.read_text() == first
    steward.fit(panel[panel.year < 2010])
    second = tomllib.loads(steward.outcome.spec.read_text())
    assert second["name"] != tomllib.loads(first)["name"]
    assert (second["epsilon"], second["dataset"]) == ([0.1, 0.25], tomllib.loads(first)["dataset"])
    assert not (steward.options.out / "transitions/year=2010").exists()
    assert (steward.options.out / "spec.toml.1.bak").read_text() == first


@pytest.mark.parametrize(
    ("edit", "changes", "message"),
    [
        (lambda f: f.assign(age=f.year - f.worker.astype(int)), {"covariates": ("age",)}, "'age' are collinear"),
        (lambda f: f.assign(plant=f.worker, occupation=1), {}, "needs movers"),
        (lambda f: f.assign(wage=0), {}, "No job-year is left"),
        (lambda f: f.assign(year=f.year + 0.5), {}, "2003.5, which is not a year"),
        (lambda f: f[f.year == 2005], {}, "one year"),
        (lambda f: f[:0], {}, "no row"),
        (lambda f: f.assign(wage=f.wage * 1000), {"wage_is_log": True}, "leave out --wage-is-log"),
        (None, {"min_plant_size": 10_000}, "No job-year is left"),
        (None, {"wage": "pay"}, "no column 'pay'"),
        (None, {"covariates": ("Year",)}, "collinear with itself"),
        (None, {"sample": 5}, "--sample"),
        (None, {"sample": 1e-9}, "nothing to publish"),
        (None, {"epsilon": ("six",)}, "--epsilon"),
        (None, {"epsilon": ("6",)}, "over the budget"),
        (None, {"max_weight": 0}, "max_weight"),
        (None, {"dataset": "others"}, "a refit is charged to the same"),
        (None, {"region": "region", "regions": ("Mars",)}, "No new job lies in a listed region"),
    ],
)
def test_bad_input_is_named_and_leaves_the_last_fit_alone(fitted, panel, edit, changes, message):
    before = {path: path.read_bytes() for path in fitted.options.out.rglob("*") if path.is_file()}
    with pytest.raises(BadInput, match=message):
        fitted.fit(edit(panel) if edit else panel, **changes)
    assert {path: path.read_bytes() for path in fitted.options.out.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "newer Veilmark"),
        ({"match_cuts": [0, 1]}, "match_cuts"),
        ({"employer_cuts": list(range(9, 0, -1))}, "must not decrease"),
        ({"beta": {"tenure": 1}}, "covariates: tenure"),
        ({"year_effects": {"2003": 0, "2004": 0}}, "no effect for 2005"),
    ],
)
def test_a_classification_that_does_not_fit_is_refused(steward, fitted, panel, change, message):
    model = shutil.copytree(fitted.options.out / "classification", steward.folder / "theirs") / "model.json"
    model.write_text(json.dumps(json.loads(model.read_text()) | change))
    with pytest.raises(BadInput, match=message):
        steward.fit(panel, classification=str(model.parent))


def test_a_stewards_own_files_are_never_replaced_or_read_as_data(steward, panel):
    with pytest.raises(BadInput, match="overlaps the panel"):
        steward.fit(panel, data=str(steward.folder))
    (steward.options.out / "transitions").mkdir(parents=True)
    with pytest.raises(BadInput, match="is in the way"):
        steward.fit(panel)
