"""`plan --years N`: the largest ε that lets a release run for so long, under each kind of budget."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from fractions import Fraction
from typing import Any

import numpy as np

from veilmark_engine.trend.outlook import relative_margin, remaining_margin
from veilmark_scheduler.future_runs import RepeatingRun, expected_charge, in_turn, other_releases
from veilmark_scheduler.pricing import copy_of
from veilmark_steward.forecast.expectations import expectations
from veilmark_store.errors import BadInput
from veilmark_store.ledger import Account, Ledger
from veilmark_store.ledger.entries import Terms
from veilmark_store.objects import Objects
from veilmark_store.periods import Period, calendar_period
from veilmark_store.runs.identity import RunId
from veilmark_store.spec import Release
from veilmark_store.spec.fields import decimal_text
from veilmark_store.spec.release import MAX_EPSILON, MIN_EPSILON

USUAL_DELTA = Fraction(1, 10**9)
_GOOD_MARGIN = 10  # in percentile points, or in % of a figure
# A weaker promise is worth making only if it leaves at most this part of the noise.
_WORTH_IT = {"lifetime": 0.75, "month": 0.5}
_LARGE_REGION = 10**4  # units; here no margin is cut off at the end of the data, so margins compare the noise


@dataclass(frozen=True)
class Region:
    """The region for which margins are given, and the margin that is wanted."""

    units: int
    rows_per_unit: float
    target: float | None


def plan_years(
    objects: Objects, release: Release, run: RunId, years: int, region: Region, specs: Iterable[Release]
) -> dict[str, Any]:
    """The largest ε for so many years under each kind of budget, and which kind to choose.

    The dataset's present kind counts what it has spent and its other releases. The other kinds start from nothing.
    """
    if not (period := calendar_period(run.period)) or not (release.dataset.time or release.schedule):
        raise BadInput(f"--years needs a release that recurs; give {release.name} a dataset.time or a schedule")
    ledger, dataset = Ledger(objects, release.dataset.name), release.dataset
    account, fixed = ledger.account_for(dataset), ledger.account().is_open
    kinds = [("lifetime", Fraction(0)), ("lifetime", dataset.delta or USUAL_DELTA)]
    options, specs = [], list(specs)
    for scope, delta in kinds + ([("month", dataset.delta)] if dataset.time else []):
        current = (scope, delta) == (dataset.budget_scope, dataset.delta)
        terms = {"budget_scope": scope, "delta": delta, "budget": account.budget, "reserve": account.reserve}
        variant = release.model_copy(update={"dataset": dataset.model_copy(update=terms)})
        standing = account if current else Account(dataset.name, Terms.of(variant.dataset))
        others = [
            each.model_copy(update={"dataset": variant.dataset}) for each in specs if each.dataset.name == dataset.name
        ]
        runs, most = _largest_amount(variant, standing, run, years, others)
        tiers = _tiers_within(variant, most)
        variant = variant.model_copy(update={"epsilon": tiers})
        options.append(
            {
                "name": scope + ("_with_delta" if scope == "lifetime" and delta else ""),
                "budget_scope": scope,
                "delta": decimal_text(delta),
                "current": current,
                "runs": runs,
                "epsilon": decimal_text(sum(tiers, Fraction(0))) if tiers else None,
                "tiers": [decimal_text(tier) for tier in tiers],
                "accuracy": _accuracy(variant, period, region) if tiers else [],
                "noise": _noise(variant, region) if tiers else math.inf,
            }
        )
    best, reason = _recommended(options, region, fixed=fixed)
    options = [{key: value for key, value in each.items() if key != "noise"} for each in options]
    return {"years": years, "from": run.period, "options": options, "recommended": best, "reason": reason}


def _largest_amount(
    release: Release, account: Account, run: RunId, years: int, specs: list[Release]
) -> tuple[int, Fraction]:
    """The number of unpaid runs, and the most that each may be charged, as ε or ρ."""
    charge = expected_charge(release, RunId(run.release, run.period))
    one = charge.model_copy(update={"epsilon": Fraction(1), "rho": charge.rho and Fraction(1)})
    own, others, load = RepeatingRun.of_run(release, one), copy_of(account), Account(account.dataset, account.terms)
    for each in in_turn([own, *other_releases(own, account, specs)], 12 * years):
        if each.run not in account.charges:
            (load if each.release == release.name else others).add(each)
    cap = account.amount_of(account.budget) - account.amount_of(account.reserve if charge.scheduled else Fraction(0))
    if not load.charges:
        raise BadInput(f"every run of {release.name} in those years is paid for; start from a later --period")
    if account.terms.budget_scope == "month":
        return len(load.charges), min((cap - others.by_month[month]) / runs for month, runs in load.by_month.items())
    return len(load.charges), (cap - others.lifetime) / load.lifetime


def _tiers_within(release: Release, amount: Fraction) -> tuple[Fraction, ...]:
    """The spec's tiers, scaled together to cost at most `amount`, to three digits. Empty if none is that cheap."""

    def scaled(top: float) -> tuple[Fraction, ...]:
        digits, parts = Context(prec=3, rounding=ROUND_FLOOR), (tier / release.epsilon[-1] for tier in release.epsilon)
        return tuple(Fraction(digits.create_decimal(repr(top * float(part)))) for part in parts)

    def fits(top: float) -> bool:
        return sum(release.tier_budget(tier).amount for tier in scaled(top)) <= amount

    low, high = 1.01 * float(MIN_EPSILON * release.epsilon[-1] / release.epsilon[0]), float(MAX_EPSILON)
    if not fits(low):
        return ()
    while high / low > 1.0001:
        middle = math.sqrt(low * high)
        low, high = (middle, high) if fits(middle) else (low, middle)
    return scaled(low)


def _accuracy(release: Release, period: Period, region: Region) -> list[dict[str, Any]]:
    """The margins of `expectations`, each with that of the trend after a year, or four periods if that is longer."""
    shape = (max(4, 12 // period.length), 200)
    errors = np.random.default_rng(0).laplace(0, 1 / math.log(10), shape)  # a sample, and no privacy noise
    window = max(1, (release.window or period.length) / period.length)
    entries = expectations(release, region.units, region.rows_per_unit, None)
    for entry in entries:
        size, entry["trend_margin"] = _percent(entry), None
        if size and (entry["margin_in"] != "points" or size < 50):  # from 50 points a median says nothing
            part = relative_margin(size) if entry["margin_in"] == "points" else size / 100
            entry["trend_margin"] = entry["margin"] * remaining_margin(part, errors, period.length, window)
    return entries


def _percent(entry: dict[str, Any]) -> float | None:
    """A margin in points or in %. That of a count is set against the region's weight."""
    margin: float | None = entry["margin"]
    return margin and margin * (100 / (entry["units"] * entry["unit_weight"]) if entry["margin_in"] == "counts" else 1)


def _noise(release: Release, region: Region) -> float:
    sizes = [_percent(each) for each in expectations(release, _LARGE_REGION, region.rows_per_unit, None)]
    return max(filter(None, sizes), default=1 / float(release.tier_budget(release.epsilon[0]).pure_epsilon))


def _recommended(options: list[dict[str, Any]], region: Region, *, fixed: bool) -> tuple[str | None, str]:
    """The option to recommend, and why.

    It is the strongest guarantee, unless its margins are poor and a weaker one has much less noise.
    """

    def is_good(option: dict[str, Any]) -> bool:
        sizes = (each["margin"] if region.target else _percent(each) for each in option["accuracy"])
        return all(size <= (region.target or _GOOD_MARGIN) for size in sizes if size)

    possible = [each for each in options if each["epsilon"] and (each["current"] or not fixed)]
    if not possible:
        return None, "the budget has no room for these runs; raise it with `veilmark budget set`"
    best = possible[0]
    for weaker in possible[1:]:
        if not is_good(best) and weaker["noise"] <= _WORTH_IT[weaker["budget_scope"]] * best["noise"]:
            best = weaker
    if fixed:
        reason = "the dataset's first run fixed these terms, so the others are for comparison"
    elif best["budget_scope"] == "month":
        reason = "a lifetime budget leaves at least twice the noise. It protects a unit's single month, which is weaker"
    elif is_good(best):
        reason = "it is the strongest promise whose margins are good enough"
    else:
        reason = "a weaker promise would remove too little noise to be worth making"
    return best["name"], reason + ("" if is_good(best) else ". Its margins are still wide, so use larger regions")
