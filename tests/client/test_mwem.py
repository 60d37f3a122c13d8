import re

import numpy as np
import pandas as pd
import pytest

import veilmark

COUNTS = np.array([[40, 0, 7], [3, 90, 12]])


@pytest.mark.parametrize(
    "counts", [COUNTS, COUNTS.tolist(), COUNTS.astype(float), pd.DataFrame(COUNTS), COUNTS.T.copy().T]
)
def test_any_array_of_whole_numbers_comes_back_at_a_huge_epsilon(counts):
    result = veilmark.mwem(counts, epsilon=1e6)
    assert np.allclose(result.counts, COUNTS)
    assert np.allclose(result.margins, np.zeros(COUNTS.shape))


def test_whole_counts_get_discrete_laplace_noise_at_epsilon():
    errors = np.array([veilmark.mwem(np.full(100, 500), epsilon=1).counts - 500 for _ in range(100)])
    # 30% more or less ε would leave .57 or .34 of the counts unchanged.
    assert np.mean(np.abs(errors) < 1e-6) == pytest.approx(np.tanh(1 / 2), abs=0.032)


def test_queries_are_answered_in_order_and_rows_follow_the_counts():
    queries = [[1, 0.5, -2], [[0], [1]], np.ones((2, 3)), COUNTS > 10]
    result = veilmark.mwem(COUNTS, epsilon=1e6, delta=1e-9, marginals=[(0,), (-1, 0)], ranges=[1], queries=queries)
    assert np.allclose(result.answers, [np.sum(COUNTS * np.array(query)) for query in queries])
    assert result.answer_margins.max() < 0.1
    rows = result.sample()
    assert np.array_equal(pd.crosstab(rows[:, 0], rows[:, 1]), COUNTS)
    assert result.sample(7).shape == (7, 2)


def test_the_papers_method_learns_a_weighted_query_and_claims_no_margin():
    result = veilmark.mwem(
        COUNTS, epsilon=1e6, marginals=0, queries=[[10, -5, 0]], method="paper", replay=True, rounds=100
    )
    assert result.answers == pytest.approx([-20], abs=15)
    assert np.isnan(result.margins).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(({"counts": [1, bad]}, "whole numbers") for bad in (-1, 0.5, np.nan, np.inf, 2**60, None)),
        ({"counts": ["a"]}, "array of numbers"),
        ({"counts": [[1], [1, 2]]}, "array of numbers"),
        ({"counts": []}, "one cell"),
        ({"counts": 5}, "one axis"),
        ({"counts": np.zeros(2**21 + 1)}, "2,097,153 cells"),
        ({"epsilon": 0}, "epsilon must be"),
        ({"epsilon": 1e-300}, "epsilon must be"),
        ({"delta": 1}, "delta must be"),
        ({"method": "best"}, '"auto" or "paper"'),
        ({"rounds": 2.5}, "rounds must be"),
        ({"replay": True}, "replay"),
        ({"marginals": 0}, "empty"),
        ({"marginals": -1}, "marginals must be"),
        ({"marginals": (0, 1)}, "tuples of axes"),
        ({"marginals": [(0, 2)]}, "axes from 0 to 1"),
        ({"ranges": ["age"]}, "axes from 0 to 1"),
        ({"queries": [[1, 2]]}, "does not broadcast"),
        ({"queries": [1, 2, 3]}, "list of arrays"),
        ({"queries": [[1, 2, np.nan]]}, "finite"),
    ],
)
def test_bad_arguments_are_refused_with_the_cause(arguments, message):
    with pytest.raises(veilmark.BadInput, match=re.escape(message)):
        veilmark.mwem(**{"counts": COUNTS, "epsilon": 1} | arguments)
