"""A release's accuracy and its dataset's spending over time, laid out as charts for its page."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from itertools import pairwise

from veilmark_store.ledger import Account
from veilmark_store.ledger.entries import BudgetChange, Charge, Entry
from veilmark_store.published import Accuracy, Manifest
from veilmark_store.spec.fields import decimal_text


@dataclass(frozen=True)
class Line:
    label: str
    points: list[tuple[float, float]]  # in hundredths of the chart, from its top left


@dataclass(frozen=True)
class Chart:
    lines: list[Line]
    top: float  # the value at the upper edge; the lower edge is 0
    first: str
    last: str


@dataclass(frozen=True)
class Spending:
    """The dataset's standing after one charge or change of budget. Amounts are ε."""

    at: datetime
    run: str | None  # None for a change of budget
    charged: str | None
    spent: str
    budget: str


def spending_over_time(dataset: str, entries: Sequence[Entry]) -> list[Spending]:
    account, steps = Account(dataset), []
    for entry in entries:
        account.apply(entry)
        if isinstance(event := entry.event, Charge | BudgetChange):
            run, charged = (event.run, decimal_text(event.epsilon)) if isinstance(event, Charge) else (None, None)
            spent = account.epsilon_text(account.spent)
            steps.append(Spending(entry.at, run, charged, spent, decimal_text(account.budget)))
    return steps


def spending_chart(steps: Sequence[Spending], until: datetime) -> Chart:
    moments = [*(step.at.timestamp() for step in steps), max(until, steps[-1].at).timestamp()]

    def stairs(values: list[str]) -> list[tuple[float, float]]:
        return [(x, float(value)) for span, value in zip(pairwise(moments), values, strict=True) for x in span]

    lines = {
        "spent": [(moments[0], 0.0), *stairs([step.spent for step in steps])],
        "budget": stairs([step.budget for step in steps]),
    }
    return _chart(lines, f"{steps[0].at:%Y-%m-%d}", f"{until:%Y-%m-%d}")


def accuracy_over_time(manifests: Sequence[Manifest], tiers: set[Fraction]) -> dict[str, list[tuple[str, Accuracy]]]:
    """Each statistic's accuracy in those tiers, by period. Of a period's revisions, the last that is given counts."""
    history = defaultdict(list)
    for period, manifest in {manifest.period: manifest for manifest in manifests}.items():
        for each in manifest.accuracy:
            if each.epsilon in tiers:
                history[each.statistic].append((period, each))
    return history


def margin_chart(history: Sequence[tuple[str, Accuracy]]) -> Chart | None:
    """The median margin, with a line for each tier. None unless there are margins of two periods to compare."""
    known = [(period, each.epsilon, each.median_margin) for period, each in history if each.median_margin is not None]
    periods = list(dict.fromkeys(period for period, _, _ in known))
    lines: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for period, epsilon, margin in known:
        lines[f"ε = {decimal_text(epsilon)}"].append((periods.index(period), margin))
    return _chart(lines, periods[0], periods[-1]) if len(periods) > 1 else None


def _chart(lines: dict[str, list[tuple[float, float]]], first: str, last: str) -> Chart:
    xs, ys = zip(*(point for points in lines.values() for point in points), strict=True)
    left, width, top = min(xs), (max(xs) - min(xs)) or 1, max(ys) or 1
    placed = [
        Line(label, [(round(100 * (x - left) / width, 2), round(100 * (1 - y / top), 2)) for x, y in points])
        for label, points in lines.items()
    ]
    return Chart(placed, top, first, last)
