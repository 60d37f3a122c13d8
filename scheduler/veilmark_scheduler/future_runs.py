"""The runs that a dataset's releases can be expected to make: each repeats its charge once a period."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from veilmark_scheduler.calendar import firings
from veilmark_scheduler.planner import draft_plan
from veilmark_store.errors import BadInput, Conflict, OverBudget
from veilmark_store.ledger import Account, Charge
from veilmark_store.periods import DEFAULT_LABEL, MONTHS_IN, Period, month_number
from veilmark_store.records import now
from veilmark_store.runs.identity import RunId
from veilmark_store.spec import Release

_LAST_MONTH = month_number(9990, 1)


@dataclass(frozen=True)
class RepeatingRun:
    charge: Charge  # of the first run
    period: Period | None  # of the first run; None for a release that has no calendar, and runs once
    spec: Release | None  # None for a release that only the ledger knows

    @classmethod
    def of_run(cls, release: Release, charge: Charge) -> Self:
        repeats = release.dataset.time or release.schedule
        return cls(charge, _period_of(charge) if repeats else None, release)

    @property
    def release(self) -> str:
        return self.charge.release

    def due(self, months: int) -> Iterator[tuple[int, Charge]]:
        """The runs of so many months, each with the month in which it falls due."""
        if self.period is None:
            yield 0, self.charge
            return
        start, length = self.period.first_month, self.period.length
        for first in range(start, min(start + months, _LAST_MONTH), length):
            if self._calls_for(period := Period(first, length)):
                yield first + length, self.charge if first == start else _moved(self.charge, self.period, period)

    def _calls_for(self, period: Period) -> bool:
        """Whether the schedule asks for this period. One that fires less often than once a period skips some."""
        if not (self.spec and self.spec.schedule and period.length == MONTHS_IN[self.spec.period]):
            return True
        firing = next(firings(self.spec, period.end - timedelta(seconds=1)), None)
        return firing is not None and firing[1] == period


def expected_charge(release: Release, run: RunId, *, scheduled: bool = False) -> Charge:
    # Regions have no bearing on the charge, so the spec's map is left unread.
    plan, _ = draft_plan(release.model_copy(update={"regions": None}), run, [])
    return plan.charge(scheduled=scheduled or release.schedule is not None, reason=None)


def spend(account: Account, charge: Charge) -> OverBudget | None:
    """Add the charge to the account, or return the refusal. A run that is already charged costs nothing more."""
    if charge.run not in account.charges:
        try:
            account.check_fits(charge)
        except OverBudget as refusal:
            return refusal
        account.add(charge)
    return None


def in_turn(everything: list[RepeatingRun], months: int) -> Iterator[Charge]:
    """The runs of so many months in the order that they fall due."""
    return (charge for _, charge in heapq.merge(*(each.due(months) for each in everything), key=lambda due: due[0]))


def first_refusal(account: Account, everything: list[RepeatingRun], months: int) -> Charge | None:
    """Spend the runs of so many months, up to the first that does not fit."""
    return next((charge for charge in in_turn(everything, months) if spend(account, charge)), None)


def other_releases(own: RepeatingRun, account: Account, specs: Iterable[Release]) -> list[RepeatingRun]:
    """The dataset's other releases from this run's period on: by their spec, or else as their last run was charged."""
    today = now()
    month = own.period.first_month + own.period.length - 1 if own.period else month_number(today.year, today.month) - 1
    last = {charge.release: charge for _, charge in account.charges.values()}
    found: dict[str, RepeatingRun] = {}
    for release in specs:
        if release.dataset.name == account.dataset and _could_run(release, account):
            found.setdefault(release.name, _of_spec(release, last.get(release.name), month))
    for name, charge in last.items():
        if name not in found and (charge.months or charge.scheduled) and (period := _period_of(charge)):
            current = _holding(month, period.length)
            found[name] = RepeatingRun(_moved(charge, period, current), current, None)
    # What runs once, and has run, is in the account already.
    return [each for name, each in sorted(found.items()) if name != own.release and (each.period or name not in last)]


def _could_run(release: Release, account: Account) -> bool:
    try:
        account.check_terms(release.dataset)
    except Conflict:
        return False
    return True


def _of_spec(release: Release, last: Charge | None, month: int) -> RepeatingRun:
    by_hand = _period_of(last) if last and not release.schedule else None
    period = _holding(month, by_hand.length if by_hand else MONTHS_IN[release.period])
    run = RunId(release.name, str(period) if release.dataset.time or release.schedule else DEFAULT_LABEL)
    return RepeatingRun.of_run(release, expected_charge(release, run))


def _holding(month: int, length: int) -> Period:
    return Period(month - month % length, length)


def _period_of(charge: Charge) -> Period | None:
    try:
        return Period.parse(RunId.parse(charge.run).period)
    except BadInput:  # a label
        return None


def _moved(charge: Charge, old: Period, new: Period) -> Charge:
    shift = new.first_month - old.first_month
    months = charge.months and (charge.months[0] + shift, charge.months[1] + shift)
    return charge.model_copy(update={"run": str(RunId(charge.release, str(new))), "months": months})
