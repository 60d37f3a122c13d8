"""SQL for `Labels.position`: which of a spec's listed values a cell holds."""

from collections.abc import Sequence

from veilmark_store.spec.labels import FRACTION, Labels
from veilmark_worker.reading.source import Source
from veilmark_worker.reading.sql import literal, literals
from veilmark_worker.reading.values import Kind


def label_position(source: Source, name: str, values: Sequence[str]) -> str:
    """The position among `values`, from 0, of the cell in column `name`. Null if it is none of them."""
    key, labels = source.column(name, Kind.KEY), Labels(values, source.csv.decimal)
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
