"""Where one figure lies among a region's published quantiles, for `veilmark show --place`."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from veilmark_steward.terminal import figure, percent, printable
from veilmark_store.placing import ESTIMATED, STAND_INS, WITHHELD, PublishedQuantiles

Row = dict[str, Any]


def placings(value: float, table: pa.Table) -> list[Row]:
    """An answer for each tier and breakdown in the table."""
    size = len(table["quantile"].unique())
    return [_placing(value, table.slice(start, size)) for start in range(0, len(table), size)]


def _placing(value: float, table: pa.Table) -> Row:
    quantiles, rows = PublishedQuantiles(table), table.to_pylist()
    basis, ranks = str(quantiles.bases[0]), quantiles.place(np.array([0]), np.array([value], dtype=float))
    statuses = (STAND_INS,) if basis == STAND_INS else ("ok", ESTIMATED)
    points = [{key: row[key] for key in ("quantile", "value", "margin")} for row in rows if row["status"] in statuses]
    below = [point for point in points if point["value"] < value]
    equal = [point for point in points if point["value"] == value]
    above = [point for point in points if point["value"] > value]
    around = (("at", equal), ("between", below and above), ("above", below), ("below", above))
    return {
        **{key: rows[0][key] for key in ("region", "epsilon", "level") if key in rows[0]},
        "by": {name: rows[0][name] for name in quantiles.by},
        "value": value,
        **{name: None if np.isnan(each[0]) else float(each[0]) for name, each in ranks._asdict().items()},
        "position": next((position for position, holds in around if holds), "unknown"),
        "basis": None if basis == WITHHELD else basis,
        "lower": below[-1] if below else None,
        "upper": above[0] if above else None,
        "equal": equal,
        "withheld": [row["quantile"] for row in rows if row["status"] not in ("ok", ESTIMATED)],
    }


def sentences(placed: Row) -> Iterator[str]:
    about = [placed["region"], *(f"{key} {each}" for key, each in placed["by"].items())]
    level = f" ({placed['level']})" if placed.get("level") not in (None, "region", "all") else ""
    subject = f"{printable(', '.join(about) + level)}, ε = {placed['epsilon']:g}: "
    if placed["basis"] is None:
        yield f"{subject}every quantile is withheld, as there are too few units. Your figure cannot be placed."
        return
    if placed["basis"] == STAND_INS:
        subject += "this region's own quantiles are withheld. Among all regions together, "
    if equal := placed["equal"]:
        yield f"{subject}{figure(placed['value'])} equals {' and '.join(map(_name, equal))}."
    else:
        around = filter(None, (placed["lower"], placed["upper"]))
        ends = " and ".join(f"{_name(point)} ({figure(point['value'])})" for point in around)
        yield f"{subject}{figure(placed['value'])} lies {placed['position']} {ends}."
    yield f"  {_rank_in_words(placed)}"
    if equal:
        yield "  Many may share that figure, and the rank counts half of them."
    if placed["basis"] == ESTIMATED:
        yield "  These quantiles are estimated: they rest more on the wider area and on earlier periods."
    if placed["withheld"] and placed["basis"] != STAND_INS:
        yield f"  Withheld in this region, and so not used: {', '.join(map(percent, placed['withheld']))}."


def _name(point: Row) -> str:
    names = {0: "the noisy minimum", 0.5: "the 50% median", 1: "the noisy maximum"}
    return names.get(point["quantile"], f"the {percent(point['quantile'])} quantile")


def _rank_in_words(placed: Row) -> str:
    rank = f"It is higher than about {min(max(round(placed['rank']), 0), 99)} in every 100"
    if placed["rank_low"] is None:
        return f"{rank}. These figures have no margin, so the noise may have moved them far."
    least, most = math.floor(placed["rank_low"]), math.ceil(placed["rank_high"])
    if (least, most) == (0, 100):
        return "The margins are so wide that its true rank could be anywhere."
    return f"{rank}: most likely {least} to {most}."
