"""What a run, and a year of runs, would cost. It reads no rows and writes nothing.

Future charges are put to a copy of the dataset's account, so a forecast cannot disagree with the ledger.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from typing import Any

from veilmark_scheduler.admission import charged_plan, check_not_cancelled
from veilmark_scheduler.future_runs import RepeatingRun, in_turn, other_releases, spend
from veilmark_scheduler.input_files import find_input
from veilmark_scheduler.planner import draft_plan
from veilmark_scheduler.pricing import copy_of, quote
from veilmark_steward.forecast.caps import default_cap_warnings
from veilmark_store.errors import BadData, NotReady, OverBudget
from veilmark_store.inputs.files import InputFile
from veilmark_store.ledger import Account, Ledger
from veilmark_store.ledger.sources import Sources
from veilmark_store.objects import Objects
from veilmark_store.periods import MONTHS_IN, Period, period_label
from veilmark_store.records import now
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.plan import Plan
from veilmark_store.runs.records import RunRecords
from veilmark_store.spec import Release
from veilmark_store.spec.fields import decimal_text

HORIZON_YEARS = 50


@dataclass(frozen=True)
class Forecast:
    summary: dict[str, Any]  # for JSON, with amounts as decimal strings
    refusal: OverBudget | None  # what this run would meet


def forecast(
    objects: Objects, release: Release, period: str | None, revision: int = 1, specs: Iterable[Release] = ()
) -> Forecast:
    """What this run and a year of runs would cost. Other releases are taken from `specs`, or else from the ledger."""
    ledger = Ledger(objects, release.dataset.name)
    opened, specs = ledger.account().is_open, list(specs)
    account = ledger.account_for(release.dataset)
    run = RunId(release.name, _period(release, period, account), revision)
    records = RunRecords(objects, run)
    charged = charged_plan(records, ledger, release)
    check_not_cancelled(records)
    files, problem = ([], None) if charged else _input(objects, release, run.period)
    plan = charged[0] if charged else draft_plan(release, run, files)[0]
    charge = plan.charge(scheduled=release.schedule is not None, reason=None)

    warning = quote(objects, release, run.period, revision, scheduled=charge.scheduled, specs=specs).warning
    after = copy_of(account)
    refusal = spend(after, charge)
    own = RepeatingRun.of_run(release, charge)
    everything = [own, *other_releases(own, account, specs)]
    summary = {
        "status": "charged" if charged else "over_budget" if refusal else "waiting" if problem else "ready",
        "run": str(run),
        "period": run.period,
        "guarantee": charge.guarantee,
        "tiers": [decimal_text(tier) for tier in release.epsilon],
        "regions": len(plan.region_map.regions),
        "levels": _levels(plan),
        "input_problem": problem,
        "warnings": default_cap_warnings(release),
        "revision_warning": warning,
        "tasks": plan.task_count,
        "steps": {"prepare": plan.scans + len(plan.weigh_tasks), "privatize": len(plan.privatize_tasks), "publish": 1},
        **_amount(account, "cost", Fraction(0) if charged else charge.amount),
        **_amount(account, "cost_per_month", Fraction(0) if charged else charge.amount_per_month, monthly=True),
        "new_ledger": not opened,
        "budget": account.summary(),
        "budget_after": None if refusal else after.summary(),
        "year": _year(account, everything),
        "runs_out": _runs_out(copy_of(account), everything),
        "runs_out_alone": _runs_out(copy_of(account), [own]),
    }
    return Forecast(summary, refusal)


def _levels(plan: Plan) -> list[dict[str, Any]]:
    """For a spec with levels: the part of each statistic's budget that each level gets."""
    shares = {statistic.name: plan.release.level_shares(statistic) for statistic in plan.release.statistics}
    return [
        {
            "level": name,
            "regions": len(level.regions),
            "shares": {each: float(parts[name]) for each, parts in shares.items() if name in parts},
        }
        for name, level in plan.levels.items()
        if plan.release.levels
    ]


def _period(release: Release, given: str | None, account: Account) -> str:
    """The period to forecast: the given one, else the schedule's, else that after the last run, else the latest."""
    if given is not None or release.schedule or not release.dataset.time:
        return period_label(release, given)
    earlier = [charge for _, charge in account.charges.values() if charge.release == release.name and charge.months]
    periods = [Period.parse(RunId.parse(charge.run).period) for charge in earlier]
    if periods:
        return str(max(periods, key=lambda period: period.end).following())
    return str(Period.last_complete(MONTHS_IN[release.period], now(), release.dataset.timezone))


def _input(objects: Objects, release: Release, period: str) -> tuple[list[InputFile], str | None]:
    """The files that the run would read, or why it cannot start yet."""
    try:
        found = find_input(release, period)
    except NotReady as waiting:
        return [], waiting.cause
    except BadData as missing:
        return [], str(missing)
    Sources(objects, release.dataset, found.listing).check()
    return found.files, None


def _blank(account: Account) -> Account:
    return Account(account.dataset, account.terms)


def _amount(account: Account, key: str, amount: Fraction, *, monthly: bool = False) -> dict[str, str]:
    """As ε, with ρ beside it where there is a delta. `monthly` amounts exist for month budgets only."""
    if monthly and account.terms.budget_scope != "month":
        return {}
    return {key: account.epsilon_text(amount)} | ({f"{key}_rho": decimal_text(amount)} if account.terms.delta else {})


def _year(account: Account, everything: list[RepeatingRun]) -> dict[str, Any]:
    """The cost of a year of every release, ignoring the budget and what is already charged."""
    year, steady = _blank(account), _blank(account)
    releases = []
    for series in everything:
        charges = [charge for _, charge in series.due(12)]
        for charge in charges:
            year.add(charge)
        cost = _amount(account, "cost", year.by_release[series.release])
        releases.append(
            {"release": series.release, "from": "spec" if series.spec else "ledger", "runs": len(charges), **cost}
        )
    if account.terms.budget_scope == "month":
        # Until every window that reads the first year's months has moved past them.
        for charge in in_turn(everything, _longest_window(everything) + 24):
            steady.add(charge)
    return {
        **_amount(account, "cost", year.lifetime),
        **_amount(account, "cost_per_month", steady.spent, monthly=True),
        "guarantee": year.guarantee,
        "repeats": everything[0].period is not None,
        "releases": releases,
    }


def _runs_out(account: Account, everything: list[RepeatingRun]) -> dict[str, Any] | None:
    """The first run that would be refused, and how many of this release's come before it."""
    own, months = everything[0], 12 * HORIZON_YEARS
    if own.period and account.terms.budget_scope == "month":
        # Beyond the months that have been charged, the pattern only repeats.
        ahead = max(account.by_month, default=0) - own.period.first_month
        months = max(0, ahead) + _longest_window(everything) + 24
    # With no calendar, further runs are new labels or revisions, which have no period to name.
    more = () if own.period else (own.charge.model_copy(update={"run": f"{own.release}//{n}"}) for n in range(months))
    runs = 0
    for charge in chain([own.charge], in_turn(everything, months), more):
        new = charge.run not in account.charges
        if spend(account, charge):
            return {"period": charge.run.split("/")[1] or None, "release": charge.release, "runs_before": runs}
        runs += new and charge.release == own.release
    return None


def _longest_window(everything: list[RepeatingRun]) -> int:
    return max(len(range(*series.charge.months or (0,))) for series in everything)
