"""What runs would cost before they start. Charges are put to a copy of the account, so nothing is written."""

from collections.abc import Iterable
from fractions import Fraction

from pydantic import BaseModel, Field

from veilmark_scheduler.admission import charged_plan, check_not_cancelled
from veilmark_scheduler.future_runs import RepeatingRun, expected_charge, first_refusal, other_releases, spend
from veilmark_store.errors import BadInput
from veilmark_store.ledger import Account, Charge, Ledger
from veilmark_store.objects import Objects
from veilmark_store.periods import Period, calendar_period, period_label, periods_in
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.records import RunRecords
from veilmark_store.spec import Release
from veilmark_store.spec.fields import decimal_text

WARNING_YEARS = 5  # any charge shortens a lifetime budget, so only an end this near is worth a warning


class Quote(BaseModel):
    """Amounts of ε are decimal strings."""

    release: str
    dataset: str
    periods: list[str] = Field(description="Oldest first.")
    unpaid: list[str] = Field(description="The periods that would be charged. The others are paid for.")
    cost: str = Field(description="Of all the unpaid periods together.")
    budget_scope: str
    budget: str
    remaining: str = Field(description="With month budgets, in the month that has spent most.")
    remaining_after: str | None = Field(description="Null if the runs do not fit.")
    refusal: str | None = Field(description="Why they do not.")
    warning: str | None = Field(description="For revisions: the later run that they would make unaffordable.")


def quote(
    objects: Objects, release: Release, periods: str, revision: int, *, scheduled: bool, specs: Iterable[Release] = ()
) -> Quote:
    """The cost of one period, or of a range A..B. A refusal for the budget is returned, and any other is raised."""
    ledger = Ledger(objects, release.dataset.name)
    before = ledger.account_for(release.dataset)
    labels, charges = _labels(release, periods), []
    for label in labels:
        records = RunRecords(objects, RunId(release.name, label, revision))
        check_not_cancelled(records)
        if not charged_plan(records, ledger, release):
            charges.append(expected_charge(release, records.run, scheduled=scheduled))
    after, refusal = copy_of(before), None
    cost = before.epsilon_text(sum((charge.amount for charge in charges), Fraction(0)))
    for fitting, charge in enumerate(charges):
        if over := spend(after, charge):
            refusal = str(over) if len(labels) == 1 else _refusal(periods, cost, charges, fitting)
            break
    warns = revision > 1 and charges and not refusal
    return Quote(
        release=release.name,
        dataset=before.dataset,
        periods=labels,
        unpaid=[RunId.parse(charge.run).period for charge in charges],
        cost=cost,
        budget_scope=before.terms.budget_scope,
        budget=decimal_text(before.budget),
        remaining=before.epsilon_text(before.remaining, left=True),
        remaining_after=None if refusal else after.epsilon_text(after.remaining, left=True),
        refusal=refusal,
        warning=_crowded_out(release, before, after, labels[-1], specs) if warns else None,
    )


def copy_of(account: Account) -> Account:
    copy = Account(account.dataset, account.terms)
    copy.caps = list(account.caps)
    for number, charge in account.charges.values():
        copy.add(charge, number)
    return copy


def _labels(release: Release, periods: str) -> list[str]:
    if ".." not in periods:
        return [period_label(release, periods)]
    if not release.dataset.time:
        raise BadInput(f"{release.name} has no dataset.time, so every period of a range would read the same rows")
    return [str(period) for period in periods_in(periods)]


def _refusal(periods: str, cost: str, charges: list[Charge], fitting: int) -> str:
    fit = f"only the runs before {charges[fitting].run} fit" if fitting else f"not even {charges[0].run} fits"
    kept = ", less any reserve" if charges[0].scheduled else ""
    return (
        f"over budget: {periods} needs ε = {cost}, but {fit} in what the budget has left{kept}. "
        "Nothing was charged. Shorten the range, lower epsilon, or see `veilmark budget set`"
    )


def _crowded_out(release: Release, before: Account, after: Account, label: str, specs: Iterable[Release]) -> str | None:
    """A warning if these charges would leave too little for a future run that fits without them."""
    period, upcoming = calendar_period(label), []
    own = RepeatingRun.of_run(release, expected_charge(release, RunId(release.name, label)))
    if period and own.period:
        runs = (RunId.parse(run) for run in after.charges)
        periods = (calendar_period(run.period) for run in runs if run.release == release.name)
        alike: list[Period] = [each for each in periods if each and each.length == period.length]
        following = max(alike, key=lambda each: each.first_month).following()
        own = RepeatingRun.of_run(release, expected_charge(release, RunId(release.name, str(following))))
        upcoming.append(own)
    upcoming += [each for each in other_releases(own, before, specs) if each.period]
    was, now = (first_refusal(copy_of(each), upcoming, 12 * WARNING_YEARS) for each in (before, after))
    if now is None or now == was:
        return None
    otherwise = f"the first to be refused would be {was.run}" if was else f"every run of {WARNING_YEARS} years fits"
    return (
        f"after this revision the budget of dataset {before.dataset} cannot pay for the later run {now.run}, which "
        f"will be refused. Without it, {otherwise}. To keep the schedule, see `veilmark budget set`"
    )
