"""`veilmark plan --years` for people."""

import textwrap
from typing import Any

from veilmark_steward.terminal import print_table


def print_years(years: dict[str, Any], budget: str) -> None:
    print(f"\nTo last {years['years']} year{'s' * (years['years'] > 1)} from {years['from']} on a budget of {budget}:")
    rows: list[tuple[object, ...]] = []
    for option in years["options"]:
        head = (_terms(option) + " (this spec)" * option["current"], option["runs"], option["epsilon"] or "none fits")
        lines = [
            (each["statistic"], each["epsilon"], _margin(each, "margin"), _margin(each, "trend_margin"))
            for each in option["accuracy"]
        ]
        rows += [(*(("", "", "") if number else head), *line) for number, line in enumerate(lines or [("",) * 4])]
    print_table(("terms", "runs", "largest ε a run", "statistic", "tier", "margin", "of its settled trend"), rows)
    best = next((each for each in years["options"] if each["name"] == years["recommended"]), None)
    choice = f"Recommended: {_terms(best)}, at epsilon = [{', '.join(best['tiers'])}]" if best else "Nothing fits"
    print(textwrap.fill(f"{choice}: {years['reason']}.", 118))


def _terms(option: dict[str, Any]) -> str:
    scope = "month budgets" if option["budget_scope"] == "month" else "a lifetime budget"
    return scope + (f" with δ = {float(option['delta']):g}" if float(option["delta"]) else "")


def _margin(entry: dict[str, Any], key: str) -> str:
    if (margin := entry[key]) is None:
        return "none"
    return f"±{margin:{',.0f' if margin >= 100 else '.3g'}} {entry['margin_in']}".replace(" %", "%")
