"""What a dataset has spent and has left, derived from its ledger's entries."""

import math
from collections import defaultdict
from fractions import Fraction
from typing import Any

from veilmark_engine.accounting import epsilon_for, rho_for
from veilmark_store.errors import Conflict, OverBudget
from veilmark_store.ledger.entries import BudgetChange, Charge, Entry, Study, Terms
from veilmark_store.periods import month_text
from veilmark_store.spec.dataset import Dataset
from veilmark_store.spec.fields import decimal_text
from veilmark_store.spec.scaling import scaling_words
from veilmark_store.spec.statistic import Guarantee, weakest

_SHOWN_RUNS = 8
_SHOWN_STEP = Fraction(1, 10**6)


class Account:
    """A dataset's terms and running totals. Amounts are ε, or ρ where the dataset has a delta."""

    def __init__(self, dataset: str, terms: Terms | None = None) -> None:
        self.dataset = dataset
        self._terms = terms
        self.caps = [(terms.budget, terms.reserve)] if terms else []
        self.charges: dict[str, tuple[int, Charge]] = {}  # by run, with the entry's number
        self.studies: list[Entry] = []
        self.lifetime = Fraction(0)
        self.by_release: dict[str, Fraction] = defaultdict(Fraction)
        self.by_month: dict[int, Fraction] = defaultdict(Fraction)
        self.guarantee: Guarantee = terms.guarantee if terms else "pure"

    def apply(self, entry: Entry) -> None:
        match event := entry.event:
            case Terms():
                self._terms = event
                self.caps.append((event.budget, event.reserve))
                self.guarantee = event.guarantee
            case BudgetChange():
                self.caps.append((event.budget, event.reserve))
            case Study():
                self.studies.append(entry)
            case Charge():
                self.add(event, entry.number)

    def add(self, charge: Charge, number: int = 0) -> None:
        self.charges[charge.run] = (number, charge)
        self.lifetime += charge.amount
        self.by_release[charge.release] += charge.amount
        self.guarantee = weakest(self.guarantee, charge.guarantee)
        if self.terms.budget_scope == "month":
            cost = charge.amount_per_month
            for month in range(*charge.months or (0,)):
                self.by_month[month] += cost

    @property
    def is_open(self) -> bool:
        """Whether the dataset's terms are registered, which its first run does."""
        return self._terms is not None

    @property
    def terms(self) -> Terms:
        assert self._terms is not None
        return self._terms

    @property
    def budget(self) -> Fraction:
        return self.caps[-1][0]

    @property
    def reserve(self) -> Fraction:
        return self.caps[-1][1]

    @property
    def spent(self) -> Fraction:
        """What counts against the budget: everything, or with month budgets the most that any month has given."""
        monthly = self.terms.budget_scope == "month"
        return max(self.by_month.values(), default=Fraction(0)) if monthly else self.lifetime

    @property
    def remaining(self) -> Fraction:
        return max(Fraction(0), self.amount_of(self.budget) - self.spent)

    def amount_of(self, epsilon: Fraction) -> Fraction:
        return rho_for(epsilon, self.terms.delta) if self.terms.delta and epsilon else epsilon

    def epsilon_text(self, amount: Fraction, *, left: bool = False) -> str:
        """An amount as ε. From ρ it is rounded to six places, towards more spent and less left."""
        if not self.terms.delta:
            return decimal_text(amount)
        epsilon = Fraction(epsilon_for(amount, self.terms.delta))
        steps = (
            math.floor(epsilon * (1 + Fraction(2, 10**10)) / _SHOWN_STEP) if left else math.ceil(epsilon / _SHOWN_STEP)
        )
        return decimal_text(steps * _SHOWN_STEP)

    def check_terms(self, dataset: Dataset) -> None:
        """Refuse a spec that describes this dataset otherwise than its ledger does."""
        stated = Terms.of(dataset)
        for key in ("unit", "large_units", "budget_scope", "delta", "time", "timezone", "date_format"):
            ours, theirs = (_term_text(key, getattr(terms, key)) for terms in (self.terms, stated))
            is_column = key in ("unit", "time")
            if ours.casefold() != theirs.casefold() if is_column else ours != theirs:
                raise Conflict(f"dataset {self.dataset} is registered with {ours}, but the spec states {theirs}")
        if dataset.allow_random_dp and not self.terms.allow_random_dp:
            raise Conflict(f"dataset {self.dataset} was registered without allow_random_dp, and cannot gain it")
        # A spec may state any figure that the ledger has held, so that `budget set` does not stop scheduled runs.
        budgets, reserves = zip(*self.caps, strict=True)
        for key, value, held in (("budget", dataset.budget, budgets), ("reserve", dataset.reserve, reserves)):
            if value is not None and value not in held:
                raise Conflict(
                    f"dataset {self.dataset} is registered with {_term_text(key, held[-1])}, but the spec states "
                    f"{decimal_text(value)}; correct the spec, or change the {key} with `veilmark budget set`"
                )

    def check_fits(self, charge: Charge) -> None:
        """Raise `OverBudget` unless the charge fits in what is left. A scheduled run may not spend the reserve."""
        reserve = self.reserve if charge.scheduled else Fraction(0)
        wanted, spent, subject = charge.amount, self.lifetime, f"dataset {self.dataset}"
        month = None
        if self.terms.budget_scope == "month":
            month = max(range(*charge.months or (0,)), key=lambda month: self.by_month.get(month, 0))
            wanted, spent = charge.amount_per_month, self.by_month.get(month, Fraction(0))
            subject = f"month {month_text(month)} of {subject}"
        left = max(Fraction(0), self.amount_of(self.budget) - self.amount_of(reserve) - spent)
        if wanted > left:
            refusal = OverBudget(
                f"over budget: {charge.run} needs ε = {self.epsilon_text(wanted)}, but {subject} has "
                f"{self.epsilon_text(left, left=True)} left of {decimal_text(self.budget)}"
                + (f", beside a reserve of {decimal_text(reserve)} that scheduled runs cannot spend" if reserve else "")
                + f".{self._spent_by(month)} Nothing was charged. Lower epsilon, or see `veilmark budget set`"
            )
            refusal.dataset, refusal.enough = self.dataset, self.epsilon_text(spent + wanted + self.amount_of(reserve))
            raise refusal

    def _spent_by(self, month: int | None) -> str:
        """A sentence that lists the last runs, with what each cost the dataset or that month of it."""
        charges = [each for _, each in self.charges.values() if month is None or month in range(*each.months or (0,))]
        if not charges:
            return ""

        def cost(charge: Charge) -> str:
            is_doubled = month is not None and charge.amount_per_month != charge.amount
            return self.epsilon_text(charge.amount_per_month) if is_doubled else decimal_text(charge.epsilon)

        named = ", ".join(f"{charge.run} ({cost(charge)})" for charge in charges[-_SHOWN_RUNS:])
        earlier = len(charges) - _SHOWN_RUNS
        return f" It was spent by {named}" + (f" and {earlier} earlier runs." if earlier > 0 else ".")

    def summary(self) -> dict[str, Any]:
        """The account for people and for JSON, with amounts as decimal strings."""
        summary: dict[str, Any] = {
            "dataset": self.dataset,
            "unit": self.terms.unit,
            "guarantee": self.guarantee,
            "budget_scope": self.terms.budget_scope,
            "budget": decimal_text(self.budget),
            "spent": self.epsilon_text(self.spent),
            "remaining": self.epsilon_text(self.remaining, left=True),
            "reserve": decimal_text(self.reserve),
            "lifetime": self.epsilon_text(self.lifetime),
            "releases": {release: self.epsilon_text(amount) for release, amount in sorted(self.by_release.items())},
            "runs": len(self.charges),
            "studies": len(self.studies),
        }
        if self.terms.large_units == "scale":
            rows = min((charge.max_weight for _, charge in self.charges.values() if charge.max_weight), default=None)
            summary |= {"large_units": "scale", "max_weight": rows, "note": scaling_words(rows, self.terms.delta)}
        if self.terms.budget_scope == "month":
            summary["months"] = {
                month_text(key): self.epsilon_text(self.by_month[key]) for key in sorted(self.by_month)
            }
        if self.terms.delta:
            rho = {"budget": self.amount_of(self.budget), "spent": self.spent, "remaining": self.remaining}
            summary |= {"delta": decimal_text(self.terms.delta), "rho": {key: decimal_text(rho[key]) for key in rho}}
        return summary


def _term_text(key: str, value: object) -> str:
    if key == "unit" and value is None:
        return "one_row_per_unit = true"
    return f"{key} = {decimal_text(value) if isinstance(value, Fraction) else repr(value)}"
