"""Where a reader's own figure lies among a region's published quantiles. It costs no budget."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from veilmark_engine.errors import BadInput
from veilmark_steward.terminal import figure, percent, printable

Row = dict[str, Any]

_CURRENCY = re.compile(r"(?:US|AU|CA|NZ|A|C)?\$|[€£¥]|USD|CAD|AUD|EUR|GBP", re.IGNORECASE)
_OWN = ("ok", "estimated")  # the statuses of a region's own figures
_FIGURE = re.compile(
    r"(?P<sign>[+-]?)\s*"
    r"(?P<number>(?:[1-9][0-9]{0,2}(?:[,\s_'][0-9]{3})+|[0-9]+|(?=\.[0-9]))(?:\.[0-9]*)?(?:e[+-]?[0-9]{1,3})?)\s*"
    r"(?P<scale>k|thousand|mm?|million|bn?|billion)?"
)
_SCALES = {"k": 10**3, "t": 10**3, "m": 10**6, "b": 10**9}


def parse_figure(typed: str) -> float:
    """A figure as people write it, such as $1,250,000 or 1.25m. A decimal comma is refused, and never guessed."""
    match = _FIGURE.fullmatch(_CURRENCY.sub("", typed, count=1).replace("−", "-").strip().lower())
    if match:
        number = Decimal(match["sign"] + re.sub(r"[,\s_']", "", match["number"]))
        if math.isfinite(value := float(number * _SCALES.get((match["scale"] or "")[:1], 1))):
            return value
    hint = "; a shell drops $1 unless the figure is in single quotes" if typed[:1] in ("", ",") else ""
    raise BadInput(f"--place cannot read {typed[:40]!r}: write a figure such as 1250000, '$1,250,000' or 1.25m{hint}")


def place(value: float, rows: list[Row]) -> Row:
    """`rows` are one region's in one tier. Stand-ins need not be in order with its own figures, so they never mix."""
    own = [row for row in rows if row["status"] in _OWN]
    used = own or [row for row in rows if row["status"] == "all_regions"]
    points = [{key: row[key] for key in ("quantile", "value", "margin")} for row in used]
    below = [point for point in points if point["value"] < value]
    equal = [point for point in points if point["value"] == value]
    above = [point for point in points if point["value"] > value]
    around = (("at", equal), ("between", below and above), ("above", below), ("below", above))
    return {
        "region": rows[0]["region"],
        "epsilon": rows[0]["epsilon"],
        "value": value,
        "position": next((position for position, holds in around if holds), "unknown"),
        "basis": "region" if own else "all_regions" if used else None,
        "lower": below[-1] if below else None,
        "upper": above[0] if above else None,
        "equal": equal,
        "withheld": [row["quantile"] for row in rows if row["status"] not in _OWN],
        "estimated": [row["quantile"] for row in rows if row["status"] == "estimated"],
    }


def sentences(placed: Row) -> Iterator[str]:
    subject = f"{printable(placed['region'])}, ε = {placed['epsilon']:g}: "
    if placed["basis"] is None:
        yield f"{subject}every quantile is withheld, as there are too few units. Your figure cannot be placed."
        return
    if placed["basis"] == "all_regions":
        subject += "this region's own quantiles are withheld. Among all regions together, "
    lower, upper, equal = placed["lower"], placed["upper"], placed["equal"]
    if equal:
        yield f"{subject}{figure(placed['value'])} equals {' and '.join(map(_name, equal))}."
        yield "  Many may share that figure, so it can span a wide range of ranks."
    else:
        ends = " and ".join(f"{_name(point)} ({figure(point['value'])})" for point in (lower, upper) if point)
        yield f"{subject}{figure(placed['value'])} lies {placed['position']} {ends}."
        yield f"  {_allowing_for_noise(lower, upper)}"
    if placed["estimated"]:
        yield f"  Estimated from the wider area and the past: {', '.join(map(percent, placed['estimated']))}."
    if placed["withheld"] and placed["basis"] == "region":
        yield f"  Withheld in this region, and so not used: {', '.join(map(percent, placed['withheld']))}."


def _name(point: Row) -> str:
    names = {0: "the noisy minimum", 0.5: "the 50% median", 1: "the noisy maximum"}
    return names.get(point["quantile"], f"the {percent(point['quantile'])} quantile")


def _allowing_for_noise(lower: Row | None, upper: Row | None) -> str:
    if any(point["margin"] is None for point in (lower, upper) if point):
        return "These figures have no margin, so the noise may have moved them far."
    least = max(0, math.floor(100 * lower["quantile"] - lower["margin"])) if lower else 0
    most = min(100, math.ceil(100 * upper["quantile"] + upper["margin"])) if upper else 100
    if (least, most) == (0, 100):
        return "The margins are so wide that its true rank could be anywhere."
    return f"Allowing for noise, it is most likely higher than {least} to {most} in every 100."
