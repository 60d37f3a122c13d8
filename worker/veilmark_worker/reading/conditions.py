"""SQL that tests a row against a filter, or finds its category."""

from veilmark_store.spec.categories import Categories
from veilmark_store.spec.fields import Condition, canonical
from veilmark_worker.reading.source import Source
from veilmark_worker.reading.sql import literal, literals
from veilmark_worker.reading.values import Kind


def passes(source: Source, where: dict[str, Condition]) -> str:
    """SQL that is true or false, never null."""
    tests = ["true"]
    for name, condition in where.items():
        if condition.values is not None:
            tests.append(f"{_key(source, name, condition.values)} IN ({', '.join(map(literal, condition.values))})")
        for operator, limit in ((">=", condition.min), ("<=", condition.max)):
            if limit is not None:
                tests.append(f"{source.column(name, Kind.NUMBER)} {operator} {_double(limit)}")
    return f"coalesce({' AND '.join(tests)}, false)"


def _key(source: Source, name: str, values: tuple[str, ...], missing: tuple[str, ...] | None = None) -> str:
    key = source.column(name, Kind.KEY, missing)
    # Spreadsheets write TRUE, and pandas writes True.
    return f"lower({key})" if set(values) <= {"true", "false"} else key


def category_code(source: Source, name: str, categories: Categories) -> str:
    """SQL for the position of a row's category, which is null if it has none."""
    missing, labels = source.csv.missing_for(name), categories.labels
    if categories.edges is None:
        # A text that is listed as a category is one, even if the dataset takes it for a missing value elsewhere.
        key = _key(source, name, labels, tuple(text for text in missing if canonical(text) not in labels))
        return f"(list_position({literals(labels)}, {key}) - 1)"
    value = source.column(name, Kind.NUMBER, missing if categories.missing is None else (*missing, categories.missing))
    bands = " ".join(f"WHEN {value} < {_double(float(edge))} THEN {code}" for code, edge in enumerate(categories.edges))
    otherwise = "NULL" if categories.missing is None else len(labels) - 1
    return f"(CASE {bands} WHEN {value} IS NOT NULL THEN {len(categories.edges)} ELSE {otherwise} END)"


def _double(number: float) -> str:
    return f"'{number!r}'::DOUBLE"
