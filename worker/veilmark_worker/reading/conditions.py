"""SQL that tests a row against a filter, or finds its category."""

from collections.abc import Sequence

from veilmark_store.spec.categories import Categories
from veilmark_store.spec.fields import Condition
from veilmark_store.spec.labels import FRACTION, Labels
from veilmark_worker.reading.source import Source
from veilmark_worker.reading.sql import literal, literals
from veilmark_worker.reading.values import CellType


def passes(source: Source, where: dict[str, Condition]) -> str:
    """SQL that is true or false, never null."""
    tests = ["true"]
    for name, condition in where.items():
        if condition.values is not None:
            tests.append(f"{label_position(source, name, condition.values)} IS NOT NULL")
        for operator, limit in ((">=", condition.min), ("<=", condition.max)):
            if limit is not None:
                tests.append(f"{source.column(name, CellType.NUMBER)} {operator} {_double(limit)}")
    return f"coalesce({' AND '.join(tests)}, false)"


def label_position(source: Source, name: str, values: Sequence[str]) -> str:
    """The position among `values`, from 0, of the cell in column `name`. This is `Labels.position` in SQL."""
    key, labels = source.column(name, CellType.KEY), Labels(values, source.csv.decimal)
    tests = [f"list_position({literals(values)}, {key}) - 1"]
    if labels.aliases:
        tests.append(f"{list(labels.aliases.values())}[list_position({literals(labels.aliases)}, lower({key}))]")
    if labels.numbers:
        text = f"replace({key}, {literal(labels.point)}, '.')"
        found = f"list_position({literals(map(repr, labels.numbers))}::DOUBLE[], {text}::DOUBLE)"
        tests.append(
            f"CASE WHEN regexp_full_match({text}, '{FRACTION}') THEN {list(labels.numbers.values())}[{found}] END"
        )
    return f"coalesce({', '.join(tests)})"


def category_code(source: Source, name: str, categories: Categories) -> str:
    """SQL for the position of a row's category, which is null if it has none."""
    missing, labels = source.csv.missing_for(name), categories.labels
    if categories.edges is None:
        return label_position(source, name, labels)
    value = source.column(
        name, CellType.NUMBER, missing if categories.missing is None else (*missing, categories.missing)
    )
    bands = " ".join(f"WHEN {value} < {_double(float(edge))} THEN {code}" for code, edge in enumerate(categories.edges))
    otherwise = "NULL" if categories.missing is None else len(labels) - 1
    return f"(CASE {bands} WHEN {value} IS NOT NULL THEN {len(categories.edges)} ELSE {otherwise} END)"


def _double(number: float) -> str:
    return f"'{number!r}'::DOUBLE"
