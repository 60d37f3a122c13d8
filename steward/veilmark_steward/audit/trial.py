"""Auditing one case: draw on both of its datasets, and bound ε by how well they can be told apart."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from veilmark_engine.accounting import epsilon_for
from veilmark_engine.audit import Counts, Draws, Guesser, least_loss
from veilmark_steward.audit.cases import Case
from veilmark_steward.audit.neighbours import Prepared

_FEWEST_DRAWS = 120  # with fewer, even perfect guessing could hardly prove ε > 1
_LEARNING_SHARE = 1 / 3  # of the draws that are counted
_HUNTING_ROUNDS = [40 * 2**doubling for doubling in range(10)]
_PATIENCE = 16  # a fault is hunted with up to this many times a case's draws, or until it is caught


@dataclass(frozen=True)
class Trial:
    case: Case
    fault: str | None = None
    effort: float = 1

    @property
    def should_fail(self) -> bool:
        return self.fault is not None or not self.case.is_exact

    @property
    def can_fail(self) -> bool:
        return self.rounds[-1] >= _FEWEST_DRAWS

    @property
    def rounds(self) -> list[int]:
        """How many draws each round makes on each dataset. A round's guesser learns from the earlier ones alone."""
        if self.should_fail:
            return [count for count in _HUNTING_ROUNDS if count <= _PATIENCE * self.case.draws]
        counted = round(self.case.draws * self.effort)
        return [math.ceil(counted * _LEARNING_SHARE), counted]


@dataclass(frozen=True)
class Finding:
    """With δ, the claim and the bound are on ρ, and both are also given as the ε that they come to at that δ."""

    mechanism: str
    case: str
    fault: str | None
    epsilon: Fraction  # as the ledger would be charged
    delta: Fraction
    rho: Fraction | None
    bound: float  # on ε, or on ρ
    counts: Counts

    @property
    def passed(self) -> bool:
        return self.bound <= (self.epsilon if self.rho is None else self.rho)

    @property
    def epsilon_bound(self) -> float:
        return self.bound if self.rho is None else epsilon_for(self.bound, self.delta)


def conduct(trial: Trial, risk: float) -> Finding:
    """Draw on both datasets, and bound the privacy loss from below.

    The bound is above the true loss with a chance of at most `risk`, which the rounds share.
    """
    case, (first, *later) = trial.case, trial.rounds
    sides = [Prepared.of(case, trial.fault, with_unit=with_unit) for with_unit in (False, True)]
    charge, zcdp = sides[0].plan.charge(scheduled=False, reason=None), bool(case.delta)
    seen = [side.draws(first) for side in sides]
    for count in later:
        guesser = Guesser.learn(seen[0], seen[1], count, risk / len(later), zcdp=zcdp)
        fresh = [side.draws(count) for side in sides]
        counts = guesser.count(*fresh)
        bound = least_loss(counts, risk / len(later), zcdp=zcdp)
        finding = Finding(case.mechanism, case.name, trial.fault, charge.epsilon, case.delta, charge.rho, bound, counts)
        if not finding.passed:
            break
        seen = [_joined(earlier, new) for earlier, new in zip(seen, fresh, strict=True)]
    return finding


def _joined(earlier: Draws, later: Draws) -> Draws:
    return [np.concatenate(pair) for pair in zip(earlier, later, strict=True)]
