import math
import multiprocessing
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from tests.support.laws import BY_CHANCE, fit
from veilmark_engine import noise
from veilmark_engine.accounting import Budget

DRAWS = 10_000
SUPPORT = np.arange(-80, 81)


def tally(draws):
    return np.bincount(np.clip(draws, SUPPORT[0], SUPPORT[-1]) - SUPPORT[0], minlength=len(SUPPORT))


def test_pure_noise_is_laplace_at_its_epsilon_and_no_other():
    counts = tally(noise.measure(np.full(DRAWS, 7), 3, Budget.of(1)) - 7)
    assert fit(counts, np.exp(-np.abs(SUPPORT) / 3)) > BY_CHANCE
    for wrong in (0.7, 1.3):
        assert fit(counts, np.exp(-np.abs(SUPPORT) * wrong / 3)) < BY_CHANCE


def test_zcdp_noise_is_gaussian_at_its_rho_and_no_other():
    counts = tally(noise.measure(np.zeros(DRAWS, dtype=int), 3, Budget(Fraction(1, 8), zcdp=True)))
    assert fit(counts, np.exp(-(SUPPORT**2) / (2 * 6**2))) > BY_CHANCE
    for wrong in (0.7, 1.3):
        assert fit(counts, np.exp(-((SUPPORT * wrong) ** 2) / (2 * 6**2))) < BY_CHANCE


@pytest.mark.parametrize("budget", [Budget.of(0.5), Budget.of(0.5, 1e-6)])
def test_the_stated_deviation_is_that_of_the_noise(budget):
    drawn = noise.measure(np.zeros(DRAWS, dtype=int), 1000, budget)
    assert drawn.std() == pytest.approx(noise.deviation(1000, budget), rel=0.08)


@pytest.mark.parametrize("shape", [(64,), (8, 8), (4, 4, 4), (0,)])
def test_noise_keeps_the_shape(shape):
    assert noise.measure(np.zeros(shape, dtype=int), 1, Budget.of(1)).shape == shape


def test_a_scale_is_never_rounded_towards_less_noise():
    assert all(noise.float_up(Fraction(1, n)) >= Fraction(1, n) for n in range(1, 200))


def test_softmax_follows_its_law_and_no_other():
    logs = np.array([0, -1, -2, -np.inf, -0.5]) + 1e6
    one_by_one = [noise.softmax_choice(logs) for _ in range(DRAWS)]
    for draws in (one_by_one, noise.softmax_choices(np.tile(logs, (DRAWS, 1)))):
        counts = np.bincount(draws, minlength=len(logs))
        assert counts[3] == 0
        assert fit(counts, np.exp(logs - 1e6)) > BY_CHANCE
        assert fit(counts, np.exp(1.5 * (logs - 1e6))) < BY_CHANCE


def test_softmax_agrees_with_the_gumbel_noisy_max_of_opendp():
    import opendp.prelude as dp

    dp.enable_features("contrib")
    space = dp.vector_domain(dp.atom_domain(T=float, nan=False)), dp.linf_distance(T=float)
    theirs, scores = dp.m.make_noisy_max(*space, dp.zero_concentrated_divergence(), scale=1.0), [0.0, 1.0, 2.0, 0.5]
    their_counts = np.bincount([theirs(scores) for _ in range(3000)])

    def agreement(factor):
        ours = noise.softmax_choices(np.tile(factor * np.array(scores), (30_000, 1)))
        return stats.chi2_contingency([their_counts, np.bincount(ours)]).pvalue

    assert agreement(1) > BY_CHANCE
    assert agreement(1.5) < BY_CHANCE


def test_a_weight_too_small_for_a_float_can_still_be_drawn(monkeypatch):
    words = iter([np.array([2**63, 0], dtype=np.uint64).tobytes(), *[bytes(8)] * 100, (2**63).to_bytes(8, "little")])
    monkeypatch.setattr(noise.os, "urandom", lambda size: next(words))
    assert noise.softmax_choice(np.array([0.0, -1000.0])) == 1


@pytest.mark.parametrize(("luck", "expected"), [([0] * 100, 1), ([2**63], 0)])
def test_among_many_rows_such_a_weight_is_proposed_and_then_kept_only_by_a_like_chance(monkeypatch, luck, expected):
    last = 2 * (int(math.exp(20)) + 2) - 1  # the one whole number in the masses' total that proposes index 1
    kept, proposes_first = [2**63, 2**63], 2**63
    words = iter([[last], [0, 2**63], *([word] for word in luck), [proposes_first], kept])
    monkeypatch.setattr(noise.os, "urandom", lambda size: np.array(next(words), dtype=np.uint64).tobytes())
    assert noise.softmax_choices(np.array([[0.0, -1000.0]])).tolist() == [expected]


def test_the_far_tail_of_the_gumbel_noise_has_its_law():
    uniforms = -np.expm1(-np.exp([noise.log_tiny_exponential() for _ in range(DRAWS)])) * 2**16
    assert stats.kstest(uniforms, "uniform").pvalue > BY_CHANCE


def test_survival_has_the_stated_probability():
    survivors = noise.survives(np.full(DRAWS, 0.7)).sum()
    assert stats.binomtest(survivors, DRAWS, math.exp(-0.7)).pvalue > BY_CHANCE
    assert noise.survives(0)
    assert not noise.survives(math.inf)


def test_whole_numbers_are_uniform_beyond_the_precision_of_floats():
    drawn = noise.integers(np.full(DRAWS, 2**60), np.full(DRAWS, 2**60 + 5)) - 2**60
    assert fit(np.bincount(drawn), np.ones(5)) > BY_CHANCE


def test_whole_numbers_are_uniform_in_a_range_that_does_not_divide_a_word():
    # Taking the remainder of every word would favour the first two thirds by half.
    drawn = noise.integers(np.zeros(DRAWS, np.int64), np.full(DRAWS, 3 * 2**61))
    assert fit(np.bincount(drawn >> 61), np.ones(3)) > BY_CHANCE


def send_noise(pipe):
    pipe.send((noise.add_laplace(np.zeros(4, dtype=int), Fraction(10**12)).tolist(), noise.uniforms(4).tolist()))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_workers_draw_different_noise():
    forks = multiprocessing.get_context("fork")
    receiver, sender = forks.Pipe()
    send_noise(sender)
    for _ in range(2):
        child = forks.Process(target=send_noise, args=(sender,))
        child.start()
        child.join()
    send_noise(sender)
    assert len(set(np.ravel([receiver.recv() for _ in range(4)]))) == 32
