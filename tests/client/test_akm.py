import numpy as np
import pandas as pd
import pytest

import veilmark
from tests.support.shared import shared
from veilmark_steward.demo.panel import generate_panel


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    size = 400
    frame = pd.DataFrame({"who": np.arange(size) // 5, "firm": rng.integers(0, 12, size), "t": np.arange(size) % 5})
    frame = frame.assign(x=rng.normal(size=size), z=rng.normal(1000, 5, size), w=rng.normal(size=size))
    return frame.assign(kind=pd.Categorical(rng.choice(["a", "b", "c"], size))).sample(frac=0.9, random_state=0)


def fit(frame, **changes):
    return veilmark.akm(frame, **{"wage": "w", "worker": "who", "employer": "firm", **changes})


def test_the_fit_equals_least_squares_on_dummies(frame):
    result = fit(frame, covariates=["x", "z", "kind"], year="t")
    dummies = [pd.get_dummies(frame[name], drop_first=name != "who") for name in ("kind", "t", "firm", "who")]
    design = pd.concat([frame[["x", "z"]], *dummies], axis=1).to_numpy(float)
    solution = np.linalg.lstsq(design, frame.w)[0]
    assert result.beta.to_dict() == pytest.approx(dict(zip(["x", "z", "kind=b", "kind=c"], solution, strict=False)))
    assert result.year_effects.tolist() == pytest.approx([0, *solution[4:8]])
    assert (result.employer_effects - result.employer_effects[0]).tolist() == pytest.approx([0, *solution[8:19]])
    assert result.residuals.to_numpy() == pytest.approx(frame.w.to_numpy() - design @ solution, abs=1e-8)


def test_the_parts_add_up_to_the_wage_by_id(frame):
    frame = frame.assign(who="w" + frame.who.astype(str), firm=frame.firm * 10**12 - 5)
    result = fit(frame, covariates="x")
    employer = frame.firm.map(result.employer_effects)
    total = frame.x * result.beta["x"] + frame.who.map(result.worker_effects) + employer + result.residuals
    assert total.to_numpy() == pytest.approx(frame.w.to_numpy())
    assert employer.mean() == pytest.approx(0, abs=1e-12)


def test_several_columns_make_one_employer(frame):
    joint = fit(frame.assign(plant=frame.firm // 3, job=(frame.firm % 3).astype(str)), employer=["plant", "job"])
    assert joint.employer_effects[2, "1"] == pytest.approx(fit(frame).employer_effects[7])


def test_an_id_is_one_id_however_it_is_spelt(frame):
    spelt = [[firm, str(firm), f"{firm}.0"][row % 3] for row, firm in enumerate(frame.firm)]
    assert fit(frame.assign(firm=spelt)).employer_effects["7"] == pytest.approx(fit(frame).employer_effects[7])


def test_rows_outside_the_largest_connected_set_are_left_out_with_a_warning(frame):
    island = pd.DataFrame({"who": [900, 900], "firm": [50, 51], "w": [1.0, 2.0], "x": [5.0, 0.0], "t": [8, 9]})
    giant = pd.DataFrame({"who": np.arange(1000, 2000), "firm": 60, "w": 1.0, "x": 0.0, "t": 0})  # it has no movers
    with pytest.warns(UserWarning, match="1,002 of 1,362 rows"):
        result = fit(pd.concat([island, frame, giant]), covariates=["x"], year="t")
    pd.testing.assert_series_equal(result.employer_effects, fit(frame, covariates=["x"], year="t").employer_effects)


def test_effects_are_exact_on_a_long_chain_of_employers():
    rng = np.random.default_rng(0)
    firm = np.repeat(np.arange(6000), 2) + np.tile([0, 1], 6000)
    effects = rng.normal(size=6001)
    result = fit(pd.DataFrame({"who": np.arange(12_000) // 2, "firm": firm, "w": effects[firm]}))
    assert np.ptp(result.employer_effects.to_numpy() - effects) < 1e-5


def test_a_covariate_that_changes_only_with_the_job_is_estimated(frame):
    frame = frame.assign(grade=np.sin(frame.who * 12.0 + frame.firm**2))
    assert fit(frame.assign(w=3 * frame.grade + frame.firm), covariates=["grade"]).beta["grade"] == pytest.approx(3)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (lambda f: 1.0, "'bad' is collinear with the worker effects"),
        (lambda f: 1e9 + f.who / 7, "'bad' is collinear with the worker effects"),
        (lambda f: f.t - f.who % 40, "'t' and 'bad' are collinear with the worker effects"),
        (lambda f: (f.t + f.who / 7).astype("float32"), "'t' and 'bad' are collinear"),
        (lambda f: 2 * f.x + 1, "'x' and 'bad' are collinear"),
        (lambda f: np.sqrt(f.firm), "'bad' is collinear with the worker and employer effects"),
        (lambda f: f.x + f.firm + f.who, "'x' and 'bad' are collinear with the worker and employer effects"),
        (lambda f: f.x.where(f.who > 0), "'bad' is missing or infinite"),
        (lambda f: "text", "'bad' must hold numbers"),
    ],
)
def test_an_unusable_covariate_is_named(frame, column, message):
    with pytest.raises(veilmark.BadInput, match=f"^{message}"):
        fit(frame.assign(bad=column), covariates=["x", "bad"], year="t")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.assign(w=f.w.where(f.who > 0, -np.inf)), "zero wage"),
        (lambda f: f.assign(firm=f.who % 4), "needs movers"),
        (lambda f: f.assign(firm=1), "needs movers"),
        (lambda f: f.assign(firm=f.firm.where(f.who > 0)), "'firm' is missing"),
        (lambda f: f.drop(columns="who"), "no column 'who'"),
        (lambda f: f.iloc[:0], "no rows"),
    ],
)
def test_an_unusable_panel_gets_a_clear_message(frame, change, message):
    with pytest.raises(veilmark.BadInput, match=message):
        fit(change(frame))


def test_the_variances_that_kline_saggio_and_solvsten_publish():
    frame = pd.read_csv(shared("data/kss_test.csv.gz"), usecols=range(4), names=["who", "firm", "t", "w"])
    result = fit(frame, leave_one_out=True)
    std = result.summary["std"]
    covariance = result.summary.loc["worker_effect", "employer_effect"] * std.worker_effect * std.employer_effect
    assert (len(result.residuals), len(result.employer_effects)) == (56_044, 1_684)
    figures = [std.employer_effect**2, std.worker_effect**2, covariance]
    assert figures == pytest.approx([0.019821, 0.10354, -0.0039091], rel=5e-5)


def test_a_panel_built_to_the_papers_table_1_is_recovered():
    panel = generate_panel().assign(w=lambda f: np.log(f.wage))
    covariates, employer = ["experience", "experience_squared"], ["plant", "occupation"]
    result = fit(panel, worker="worker", employer=employer, covariates=covariates, year="year")
    table = result.summary.to_numpy()
    assert table[:, 0] == pytest.approx([1.3, 1.3, 0, 0, 0], abs=0.005)
    assert table[:, 1] == pytest.approx([0.760, 0.377, 0.502, 0.397, 0.196], abs=0.025)
    correlations = [0.243, 0.599, -0.476, 0.800, 0.118, 0.333, 0.258, 0, 0, 0]
    assert table[:, 2:][np.tril_indices(5, -1)] == pytest.approx(correlations, abs=0.04)
    truth = panel.groupby(employer).employer_effect.first()
    assert (result.employer_effects - truth).std() < 0.03
