import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import csgraph

from veilmark_engine.akm.arrays import Tally, compact
from veilmark_engine.akm.multigrid import Multigrid
from veilmark_engine.akm.network import Network, leave_one_out_set
from veilmark_engine.akm.transitions import NOT_EMPLOYED, cut_points, deciles, dominant_jobs, match_effects, new_jobs


def dominant(employers, pay, hours=None):
    zeros = np.zeros(len(pay), dtype=int)
    (row,) = dominant_jobs(zeros, zeros, np.array(employers), hours and np.array(hours, float), np.array(pay, float))
    return row


@pytest.mark.parametrize(
    ("employers", "pay", "hours", "row"),
    [
        pytest.param([0, 1], [9, 1], [10, 40], 1, id="hours come first"),
        pytest.param([0, 1], [1, 9], [40, 40], 1, id="then pay"),
        pytest.param([0, 1], [1, 9], None, 1, id="pay where there are no hours"),
        pytest.param([1, 0], [5, 5], None, 1, id="then the employer's name"),
        pytest.param([0, 1, 1], [5, 3, 4], None, 2, id="spells with one employer add up"),
        pytest.param([0, 1], [9, 1], [np.nan, 1], 1, id="missing hours are none"),
    ],
)
def test_the_dominant_job(employers, pay, hours, row):
    assert dominant(employers, pay, hours) == row


def test_new_jobs_skip_the_first_year_and_follow_a_gap_from_non_employment():
    worker = np.array([0, 0, 0, 0, 1, 2])
    year = np.array([0, 1, 2, 4, 0, 1])
    employer = np.array([7, 7, 8, 8, 9, 9])
    rows, before = new_jobs(worker, year, employer)
    assert (rows.tolist(), before.tolist()) == ([2, 3, 5], [7, NOT_EMPLOYED, NOT_EMPLOYED])


def test_a_worker_with_one_employer_has_a_match_effect_of_exactly_zero():
    worker = np.repeat(np.arange(500), 7)
    effects, _ = match_effects(worker, worker % 3, np.random.default_rng(0).normal(13, 2, len(worker)))
    assert effects.tolist() == [0] * 500


def test_deciles_are_equal_tenths_without_ties():
    effects = np.random.default_rng(0).permutation(1000) / 100
    assert np.bincount(deciles(effects, cut_points(effects))).tolist() == [0] + [100] * 10


def test_the_cut_points_of_a_tally_are_the_quantiles_of_all_its_values():
    values, tally = np.random.default_rng(0).integers(-200, 200, 300) / 100, Tally()
    for count in range(1, len(values) + 1):
        tally.add(values[count - 1 : count])
        plain = np.quantile(values[:count], np.arange(1, 10) / 10, method="inverted_cdf")
        assert cut_points(*tally.totals()).tolist() == plain.tolist()


def test_tied_zeros_get_a_decile_of_their_own_whatever_their_last_digits():
    rng = np.random.default_rng(0)
    effects = np.concatenate([rng.normal(0, 1e-9, 550), -rng.uniform(0.1, 1, 225), rng.uniform(0.1, 1, 225)])
    decile = deciles(effects, cut_points(effects))
    assert set(decile[:550]) == {5}
    assert set(decile[550:]) == {1, 2, 3, 8, 9, 10}


def pieces(worker, employer):
    worker, employer = compact(worker)[0], compact(employer)[0]
    return csgraph.connected_components(Network(worker, employer).laplacian)[0]


@pytest.mark.parametrize("seed", range(3))
def test_the_leave_one_out_set_survives_the_loss_of_any_worker(seed):
    worker, employer = np.repeat(np.arange(90), 2), np.random.default_rng(seed).integers(0, 50, 180)
    kept = leave_one_out_set(worker, employer)
    assert 40 < kept.sum() < len(worker)
    for gone in np.unique(worker[kept]):
        rows = kept & (worker != gone)
        assert set(employer[rows]) == set(employer[kept])
        assert pieces(worker[rows], employer[rows]) == 1


def test_the_multigrid_cycle_is_symmetric_and_positive_definite(monkeypatch):
    monkeypatch.setattr("veilmark_engine.akm.multigrid.DIRECT_SIZE", 4)
    links = sparse.diags_array([np.random.default_rng(0).lognormal(0, 1, 300 - k) for k in (1, 2)], offsets=[1, 2])
    cycle = Multigrid(sparse.csr_array(csgraph.laplacian(links + links.T)))
    matrix = np.array([cycle(column) for column in np.eye(300)])
    assert cycle.coarser.coarser.coarser is not None
    assert matrix == pytest.approx(matrix.T)
    assert np.linalg.eigvalsh(matrix).min() > 0
