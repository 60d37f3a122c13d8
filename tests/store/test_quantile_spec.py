import subprocess
import sys
from decimal import Decimal
from fractions import Fraction

import pytest
from pydantic import ValidationError

from veilmark_engine.accounting import Budget
from veilmark_store.spec.quantile import QuantileStatistic

STATED = {"oracle": "gamma", "shape": 3, "scale": 25_000, "rows": 300}


def statistic(**keys):
    return QuantileStatistic(**{"name": "price", "kind": "quantiles", "value": "price", "bounds": [0, 1e9], **keys})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"quantiles": [0, 0.5]}, "one unit's own value"),
        ({"quantiles": [0.5, 1]}, "Use 0.05 and 0.95"),
        ({"quantiles": [25, 50]}, "0.25 for 25%"),
        ({"quantiles": [0.5, 0.5]}, "listed twice"),
        ({"quantiles": []}, "from 1 to 99"),
        ({"quantiles": [n / 200 for n in range(1, 200)]}, "from 1 to 99"),
        ({"bounds": [5, 5]}, "is not below"),
        ({"bounds": [5]}, "two numbers"),
        ({"bounds": [0, float("inf")]}, "finite"),
        ({"bounds": [0, 1e300]}, "within"),
        ({"bounds": [1e12, 1e12 + 1]}, "too close"),
        ({"step": 0}, "above 0"),
        ({"bounds": [1, 5], "step": 10}, "two multiples"),
        ({"max_margin": 101}, "100"),
        ({"overall_share": 1}, "below 1"),
        ({"sampler": {}}, "belongs to"),
        ({"method": "sampled", "quantiles": [0.5]}, "leave quantiles out"),
        ({"method": "sampled", "max_margin": 10}, "no margin"),
        ({"method": "sampled", "sampler": {"oracle": "gamma", "shape": 3}}, "needs shape, scale and rows"),
        ({"method": "sampled", "sampler": {"shape": 3}}, "belong to"),
    ],
)
def test_a_bad_statistic_is_refused_with_the_cause(keys, message):
    with pytest.raises(ValidationError, match=message):
        statistic(**keys)


@pytest.mark.parametrize(
    ("keys", "guarantee"),
    [
        ({"step": Decimal("0.1"), "overall_share": Decimal("0.1"), "quantiles": [Decimal("0.9"), 0.1]}, "pure"),
        ({"method": "sampled", "sampler": STATED}, "random"),
        ({"method": "sampled"}, "none"),
        ({"method": "sampled", "sampler": {"oracle": "fitted", "noise": "gaussian"}}, "none"),
        ({"method": "sampled", "sampler": {"oracle": "resampled"}}, "none"),
    ],
)
def test_a_statistic_survives_storage_and_names_its_guarantee(keys, guarantee):
    stored = QuantileStatistic.model_validate_json(statistic(**keys).model_dump_json())
    assert stored == statistic(**keys)
    assert stored.guarantee == guarantee
    assert ("not ε-DP" in " ".join(stored.describe())) == (guarantee != "pure")


def test_the_overall_share_is_exact():
    assert statistic(overall_share=Decimal("0.1")).overall_fraction == Fraction(1, 10)


@pytest.mark.parametrize("budget", [Budget.of(0.3), Budget.of(2, 1e-6)])
@pytest.mark.parametrize("margin", [0.5, 4, 22, 40])
def test_the_weight_needed_for_a_margin_is_the_least_that_gives_it(budget, margin):
    weight = statistic().weight_needed(budget, margin)
    assert (
        statistic().expected_margin(1.01 * weight, budget)
        <= margin
        < statistic().expected_margin(0.99 * weight, budget)
    )


def test_a_region_must_be_larger_for_outer_quantiles_or_a_tighter_limit():
    def needed(**keys):
        return statistic(**keys).weight_needed(Budget.of(1))

    assert needed(quantiles=[0.45, 0.5, 0.55], borrow=True) < needed(quantiles=[0.25, 0.5, 0.75]) == needed()
    # A lone quantile has no neighbours to show that it has strayed, so it needs more than a box plot.
    assert needed() < needed(quantiles=[0.5]) < needed(quantiles=[0.1, 0.99]) < needed(max_margin=5)
    assert needed(max_margin=100) == needed()


def test_checking_a_statistic_imports_no_array_library():
    code = (
        "import sys; from veilmark_store.spec.quantile import QuantileStatistic as Q;"
        "Q(name='a', kind='quantiles', value='v', bounds=[0, 1]).describe();"
        "sys.exit(bool({'numpy', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
