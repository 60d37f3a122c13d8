"""What a fitted graphical model gets right, and which workloads it takes."""

import json
import subprocess
import sys
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest

from tests.support.shared import shared
from veilmark_engine.accounting import Budget
from veilmark_engine.errors import BadInput
from veilmark_engine.graphical import check_workload, fit, search
from veilmark_engine.graphical.structure import SizeLimit
from veilmark_engine.weights import TICKS, Histogram


def fitted(rows, shape, workload, epsilon, delta=0):
    return fit(Histogram.of(rows, np.full(len(rows), TICKS)), shape, workload, TICKS, Budget.of(epsilon, delta))


def counted(rows, shape, axes):
    table = np.zeros([shape[axis] for axis in axes])
    np.add.at(table, tuple(rows[:, list(axes)].T), 1)
    return table


def mean_error(model, rows, shape, marginals):
    return np.mean([np.abs(model.marginal(m) - counted(rows, shape, m)).sum() for m in marginals]) / len(rows)


def chain(columns, rows):
    """Each column copies the one before it, nine times in ten. Independent columns miss each link by 0.8."""
    flips = np.random.default_rng(0).random((rows, columns)) < [0.5] + [0.1] * (columns - 1)
    return flips.cumsum(axis=1) % 2


@pytest.mark.parametrize(("columns", "delta"), [(17, 0), (40, 0), (150, 1e-9)])
def test_planted_links_are_found(columns, delta):
    rows, shape = chain(columns, 20_000), (2,) * columns
    assert mean_error(fitted(rows, shape, 2, 1, delta), rows, shape, pairwise(range(columns))) < 0.2


def test_many_columns_get_more_than_a_tree():
    random, shape = np.random.default_rng(0), (2,) * 48
    rows = (np.repeat(random.random((20_000, 8)) < 0.5, 6, axis=1) ^ (random.random((20_000, 48)) < 0.15)).astype(int)
    within_groups = [(a, b) for a, b in combinations(range(48), 2) if a // 6 == b // 6]
    # The best tree errs by 0.167.
    assert mean_error(fitted(rows, shape, 2, 4, 1e-9), rows, shape, within_groups) < 0.08


@pytest.mark.parametrize("columns", [18, 40])
def test_three_columns_that_are_linked_only_as_a_triple_are_found(columns):
    rows = np.random.default_rng(0).integers(0, 2, size=(5000, columns))
    rows[:, 9] = rows[:, 2] ^ rows[:, 5]
    model = fitted(rows, (2,) * columns, [(9, 2, 5), (0, 1, 2), (5, 6)], 4)
    assert mean_error(model, rows, (2,) * columns, [(9, 2, 5)]) < 0.2


@pytest.mark.parametrize("delta", [0, 1e-9])
def test_a_huge_epsilon_gives_the_weighted_counts(delta):
    random, shape, workload = np.random.default_rng(0), (9, 8, 7, 6, 9, 8), [(1, 0), (1, 2, 3), (3, 4), (4, 0), (5,)]
    rows = random.integers(0, shape, size=(9000, 6))
    rows[:3000] = rows[:3000, :1] % np.array(shape)
    model = fit(Histogram.of(rows, np.full(9000, TICKS // 4)), shape, workload, 3 * TICKS, Budget.of(10**12, delta))
    assert model.total == pytest.approx(2250, abs=0.01)
    for axes in workload:
        np.testing.assert_allclose(model.marginal(axes), counted(rows, shape, axes) / 4, atol=0.05)


@pytest.mark.parametrize("delta", [0, 1e-9])
@pytest.mark.parametrize("epsilon", ["1e-30", 1, "1e30"])
@pytest.mark.parametrize("rows", [0, 1])
@pytest.mark.parametrize("shape", [(1, 1), (3, 1, 4), (8,) * 6, (2,) * 33])
def test_empty_data_and_extreme_budgets_give_finite_output_in_silence(shape, rows, epsilon, delta, recwarn):
    model = fitted(np.zeros((rows, len(shape)), dtype=np.int64), shape, 2, epsilon, delta)
    table, sample = model.marginal((1, 0)), model.sample(5)
    assert np.isfinite([model.total, model.margin((0,))]).all()
    assert table.shape == (shape[1], shape[0])
    assert table.min() >= 0
    assert table.sum() == pytest.approx(model.total)
    assert ((sample >= 0) & (sample < shape)).all()
    assert model.sample(0).shape == (0, len(shape))
    assert not recwarn.list


@pytest.mark.parametrize(
    ("epsilon", "first_version", "least", "most"),
    [(4, False, 0, 400), (10**6, False, 401, 1600), (10**6, True, 201, 400)],
)
def test_the_model_stays_within_a_size_limit_that_grows_as_noise_shrinks(
    monkeypatch, epsilon, first_version, least, most
):
    monkeypatch.setattr(search, "SIZE_LIMIT", SizeLimit(cells=400, clique_cells=400))
    rows = np.random.default_rng(0).integers(0, 5, size=(2000, 8))
    histogram = Histogram.of(rows, np.full(len(rows), TICKS))
    model = fit(histogram, (5,) * 8, 2, TICKS, Budget.of(epsilon, 0), first_version=first_version)
    assert least <= sum(joint.size for joint in model.distribution.joints if joint.size > 5) <= most


@pytest.mark.parametrize(("shape", "delta"), [((70, 70), 0), ((30,) * 4, 0), ((30,) * 4, 1e-9), ((8,) * 33, 1e-9)])
def test_margins_cover_nine_cells_in_ten_and_are_not_loose(shape, delta):
    random, ratios = np.random.default_rng(0), []
    cells = random.integers(0, shape, size=(20_000, len(shape)))
    cells[:, 1::2] = (cells[:, :-1:2] + cells[:, 1::2] // 2) % shape[0]
    cells[::2] = random.integers(0, shape, size=(10_000, len(shape)))
    histogram = Histogram.of(cells, np.full(len(cells), 100 * TICKS))
    pairs = [(a, a + 1) for a in range(0, len(shape) - 1, 2)]
    model = fit(histogram, shape, pairs, TICKS, Budget.of(1, delta))
    for axes in pairs:
        ratios.extend(np.abs(model.marginal(axes) - 100 * counted(cells, shape, axes)).ravel() / model.margin(axes))
    # Margins aim at about 93%. The threshold leaves room for chance among a thousand cells.
    assert np.mean(np.array(ratios) <= 1) > 0.87
    assert np.quantile(ratios, 0.9) > 1 / 3


def test_a_marginal_that_was_never_measured_has_no_margin():
    model = fitted(chain(3, 100), (2, 2, 2), 1, 1)
    assert model.margin((0, 2)) is None
    assert model.margin((2,)) > 0


def test_adult_is_within_its_target_error():
    domain = json.loads(shared("data/adult-domain.json").read_text())
    names, shape = list(domain), tuple(domain.values())
    workload = [tuple(map(names.index, m)) for m in json.loads(shared("cases/adult_workload.json").read_text())]
    rows = pd.read_csv(shared("data/adult.csv.gz"))[names].to_numpy()
    check_workload(shape, 2)
    assert mean_error(fitted(rows, shape, workload, 1, 1e-9), rows, shape, workload) < 0.155


def test_a_thousand_binary_columns_fit_and_checking_needs_no_scipy():
    code = "import sys, veilmark_engine.graphical as g; g.check_workload((2,) * 1000, 2); print('scipy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.parametrize(
    ("shape", "workload", "message"),
    [
        ((2,) * 1000, 3, "166,667,500 marginals, and the limit is 200,000"),
        ((2,) * 2001, 1, "2,001 columns, and the limit is 2,000"),
        ((2,) * 100, 50, "50 columns, and the limit is 20"),
        ((200,) * 5, [(0, 1, 2)], "8,000,000 cells, and the limit is 2,000,000"),
        ((1000,) * 10, 2, "45,010,000 cells, and the limit is 30,000,000"),
        ((25,) * 200, 2, "5,000 categories in all, and the limit is 4,096"),
        ((10**9, 2), 1, "1,000,000,002 categories in all, and the limit is 100,000"),
        ((2, 2), 0, "at least 1"),
        ((2, 2), [], "at least one marginal"),
        ((2, 2), [(0, 0)], "different columns"),
        ((2, 2), [(0, 2)], "different columns"),
    ],
)
def test_a_workload_that_cannot_fit_is_refused_with_its_size(shape, workload, message):
    with pytest.raises(BadInput, match=message):
        check_workload(shape, workload)
