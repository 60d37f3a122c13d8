"""`veilmark plan` for people."""

import textwrap
from collections.abc import Iterator
from typing import Any

from veilmark_steward.forecast.costs import HORIZON_YEARS
from veilmark_steward.terminal import GUARANTEE_NOTES, percent, print_table
from veilmark_store.published import WEIGHTING_NOTE

Summary = dict[str, Any]


def print_plan(plan: Summary) -> None:
    print(f"Plan for {plan['run']}. No rows were read, and nothing was charged.")
    for title, text in (*_this_run(plan), *_ahead(plan)):
        print(f"  {title:<11}{text}")
    releases = plan["year"]["releases"]
    if len(releases) > 1:
        print()
        rows = ((each["release"], each["runs"], _amount(each, "cost"), each["from"]) for each in releases)
        print_table(("release", "runs a year", "cost a year", "known from"), rows)
    _print_accuracy(plan["accuracy"])
    if plan["budget"]["unit"] and plan["guarantee"] != "scaled":
        print(WEIGHTING_NOTE)
    if chosen := dict.fromkeys(each["statistic"] for each in plan["accuracy"] if each["chooses_cap"]):
        print(f'For {", ".join(chosen)}, "auto" is taken to choose a cap of --rows-per-unit. It chooses a higher one,')
        print("with wider margins, where that brings the figure closer to the plain one.")
    for warning in plan["warnings"]:
        print(textwrap.fill(warning, 118))


def _amount(holder: Summary, key: str) -> str:
    return f"ε = {holder[key]}" + (f" (ρ = {holder[f'{key}_rho']})" if f"{key}_rho" in holder else "")


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _this_run(plan: Summary) -> Iterator[tuple[str, str]]:
    budget, after, tiers = plan["budget"], plan["budget_after"], plan["tiers"]
    if plan["input_problem"]:
        yield "Input", f"NOT READY: {plan['input_problem']}"
    steps = ", ".join(f"{count:,} {step}" for step, count in plan["steps"].items())
    least = "at least " if plan["input_problem"] else ""
    yield "Tasks", f"{least}{plan['tasks']:,} ({steps}) for {_counted(plan['regions'], 'region')}"
    for number, level in enumerate(plan["levels"]):
        shares = ", ".join(f"{share:.1%} of {name}" for name, share in level["shares"].items())
        yield "" if number else "Levels", f"{level['level']} ({_counted(level['regions'], 'region')}) gets {shares}"
    yield "Guarantee", GUARANTEE_NOTES.get(plan["guarantee"], "pure ε-differential privacy")
    if plan["status"] == "charged":
        yield "This run", "is paid for already, so running it again costs nothing"
    else:
        delta = f" at δ = {float(budget['delta']):g}" if "delta" in budget else ""
        yield "This run", _amount(plan, "cost") + delta + (f", for tiers {' and '.join(tiers)}" if tiers[1:] else "")
        if "cost_per_month" in plan:
            yield "", f"each month that it reads is charged {_amount(plan, 'cost_per_month')}"
    where = f"the busiest month of {budget['dataset']}" if "months" in budget else f"dataset {budget['dataset']}"
    then = "" if plan["status"] == "charged" else f"; {_left(after)} after this run" if after else "; OVER BUDGET"
    yield "Budget", f"{where} has {_left(budget)} left of {budget['budget']}{then}"
    if "months" in budget and after:
        yield "", f"a unit's lifetime total is then ε = {after['lifetime']}"
    if budget["reserve"] != "0":
        yield "", f"scheduled runs cannot spend the last {budget['reserve']}"
    if plan["new_ledger"]:
        yield "", "this store has no ledger for it yet; the first run fixes the budget"


def _left(budget: Summary) -> str:
    return f"{budget['remaining']}" + (f" (ρ = {budget['rho']['remaining']})" if "rho" in budget else "")


def _ahead(plan: Summary) -> Iterator[tuple[str, str]]:
    year = plan["year"]
    releases, runs = len(year["releases"]), sum(each["runs"] for each in year["releases"])
    weaker = f"; the weakest guarantee is {year['guarantee']}" if year["guarantee"] != plan["guarantee"] else ""
    title = "A year" if year["repeats"] or releases > 1 else "Run once"
    yield title, f"{_amount(year, 'cost')} for {_counted(runs, 'run')} of {_counted(releases, 'release')}{weaker}"
    if "cost_per_month" in year:
        yield "", f"as windows overlap, one month's data is charged up to {_amount(year, 'cost_per_month')} in all"
    yield "Runs out", _runs_out(plan, plan["runs_out"])
    if plan["runs_out_alone"] != plan["runs_out"]:
        yield "", f"with no other release: {_runs_out(plan, plan['runs_out_alone'])}"


def _runs_out(plan: Summary, end: Summary | None) -> str:
    if end is None:
        if not plan["year"]["repeats"]:
            return f"not within {12 * HORIZON_YEARS} runs"
        return "never at this rate" if "months" in plan["budget"] else f"not within {HORIZON_YEARS} years"
    if plan["status"] == "over_budget":
        return f"now: {end['period']} would be refused"
    after = f"after {_counted(end['runs_before'], 'more run')} of this release"
    return f"in {end['period']}, when {end['release']} would be refused, {after}" if end["period"] else after


def _print_accuracy(entries: list[Summary]) -> None:
    units, weight = entries[0]["units"], max(each["unit_weight"] for each in entries)
    lighter = any(each["unit_weight"] < each["max_weight"] for each in entries)
    print(f"\nMargins to expect in a region of {units:,} units (--units), each of weight {weight:g}", end="")
    print(" (--rows-per-unit), or max_weight if less:" if weight > 1 else " (--rows-per-unit):" if lighter else ":")
    columns = {
        "statistic": [each["statistic"] for each in entries],
        "ε": [each["epsilon"] for each in entries],
        "margin": [_margin(each, "margin") for each in entries],
        "at max_weight": [_margin(each, "margin_at_max_weight") for each in entries] if lighter else [],
        "withheld": [_withheld(each["withheld"]) for each in entries],
        "units to publish": [each["units_to_publish"] and f"{each['units_to_publish']:,}" for each in entries],
    }
    shown = {title: cells for title, cells in columns.items() if any(cells)}
    print_table(list(shown), zip(*shown.values(), strict=True))
    if "units to publish" in shown:
        print('A median with a margin of 5 points ranks between 45% and 55%, nine times in ten. "Units to publish" is')
        print("the size at which a region nearly always gets its central quantiles.")
    if target := entries[0].get("target_margin"):
        print(f"\nFor a margin of {target:g}, either column is enough:")
        rows = (
            (each["statistic"], each["epsilon"], _units_needed(each), each["epsilon_needed"] or "out of reach")
            for each in entries
        )
        print_table(("statistic", "ε", "units per region at that ε", f"the tier's ε at {units:,} units"), rows)


def _margin(entry: Summary, key: str) -> str:
    if (margin := entry[key]) is None:
        return "none (sampled)" if entry["margin_in"] == "points" else "none (modelled)"
    size = f"±{margin:,.0f}" if margin >= 100 else f"±{margin:.3g}"
    return f"{size} {entry['margin_in']}".replace(" %", "%", 1)


def _withheld(quantiles: list[float]) -> str:
    return ", ".join(map(percent, quantiles)) if len(quantiles) <= 5 else f"{len(quantiles)} quantiles"


def _units_needed(entry: Summary) -> str:
    return "size does not set it" if entry["units_needed"] is None else f"{entry['units_needed']:,}"
