import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from tests.support.laws import BY_CHANCE, fit
from veilmark_engine.accounting import Budget
from veilmark_engine.curator import Curator, Overspent

HALF = Fraction(1, 2)
PURE, ZCDP = Budget.of(2), Budget(Fraction(1, 4), zcdp=True)
STEPS = {
    "measure": lambda curator, share: curator.measure(np.asarray, 1, share),
    "select": lambda curator, share: curator.select(np.asarray, 1, share),
    "sample": lambda curator, share: curator.sample(lambda data, epsilon: 0, share),
    "first_above": lambda curator, share: curator.first_above(np.asarray, 1, share),
    "delegate": lambda curator, share: curator.delegate(np.asarray, share),
    "split": lambda curator, share: curator.split(list, share),
}


def assert_law(draws, law):
    """`law(1)` fits the draws, and the law at an ε 30% off does not."""
    counts = np.bincount(draws, minlength=len(law(1)))
    assert fit(counts, law(1)) > BY_CHANCE
    assert max(fit(counts, law(0.7)), fit(counts, law(1.3))) < BY_CHANCE


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_every_step_is_paid_for_and_none_can_overspend(step):
    curator = Curator([1, 2], PURE)
    step(curator, Fraction(2, 3))
    for refused in (HALF, Fraction(0), Fraction(-1)):
        with pytest.raises(Overspent):
            step(curator, refused)
    step(curator, Fraction(1, 3))
    assert curator.left == 0


@pytest.mark.parametrize(("budget", "power", "scale"), [(PURE, 1, 3), (ZCDP, 2, 2 * 6**2)])
def test_measure_has_the_noise_of_its_share(budget, power, scale):
    noisy = Curator(np.full(10_000, 80), budget).measure(np.asarray, 3, HALF)
    assert_law(noisy.clip(0, 160), lambda off: np.exp(-(np.abs(np.arange(-80, 81) * off) ** power) / scale))


@pytest.mark.parametrize(("budget", "monotone", "rate"), [(PURE, False, 1 / 6), (ZCDP, True, 1 / 3)])
def test_select_has_the_law_of_its_share(budget, monotone, rate):
    scores, prior = np.array([0, 2, 5]) / rate, np.array([4.0, 2.0, 0.0])
    draws = [
        Curator(scores, budget).select(np.asarray, 3, HALF, monotone=monotone, log_prior=prior) for _ in range(2000)
    ]
    assert_law(draws, lambda off: np.exp(scores * rate * off + prior))


@pytest.mark.parametrize("monotone", [False, True])
def test_first_above_has_the_law_of_its_share(monotone):
    queries, thresholds = np.array([-18] * 8 + [0, 18]), np.arange(-300, 301)[:, None]

    def law(off):
        below = stats.dlaplace(off / (6 if monotone else 12)).cdf(thresholds - queries - 1)
        reached = np.cumprod(np.column_stack([np.ones(len(below)), below]), axis=1)
        return stats.dlaplace(off / 6).pmf(thresholds[:, 0]) @ -np.diff(reached, append=0)

    draws = [Curator(queries, PURE).first_above(np.asarray, 3, HALF, monotone=monotone) for _ in range(4000)]
    assert_law(draws, law)


@pytest.mark.parametrize("budget", [PURE, ZCDP])
def test_a_sampler_is_handed_the_data_and_the_epsilon_of_its_share(budget):
    assert Curator("rows", budget).sample(lambda *given: given, HALF) == ("rows", 1)


def test_each_disjoint_part_gets_the_whole_share_and_only_its_own_data():
    whole = Curator(["north", "south"], PURE)
    seen = [part.sample(lambda *given: given, Fraction(1)) for part in whole.split(list, Fraction(1, 4))]
    assert seen == [("north", HALF), ("south", HALF)]
    assert whole.left == Fraction(3, 4)


def test_only_the_curator_adds_noise_to_counts():
    """The audit's attacks noise made-up totals, to show what another design would leak."""
    checkout = Path(__file__).parents[2]
    sources = (path for folder in checkout.glob("*/veilmark*") for path in folder.glob("**/*.py"))
    adds_noise = re.compile(r"noise\.(measure|add_\w+)\b|noise import .*\b(measure|add_\w+)\b")
    callers = {path.name for path in sources if adds_noise.search(path.read_text(encoding="utf-8"))}
    assert callers - {"attacks.py"} == {"curator.py"}
