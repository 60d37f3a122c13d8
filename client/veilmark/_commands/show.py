import sys
from enum import StrEnum
from typing import Annotated

import typer

from veilmark._terminal import JsonOption, PeriodOption, StoreOption, notice, print_json, print_table
from veilmark_engine.errors import BadInput


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def show(
    name: Annotated[str, typer.Argument(help="The release's name.")],
    period: PeriodOption = None,
    statistic: Annotated[str | None, typer.Option(help="Needed if the release has several.")] = None,
    epsilon: Annotated[str | None, typer.Option(help="One tier. By default, all.")] = None,
    revision: Annotated[int | None, typer.Option(help="By default, the newest.")] = None,
    region: Annotated[str | None, typer.Option(help="One region. By default, all.")] = None,
    output: Annotated[Format, typer.Option("--format")] = Format.TABLE,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print a published statistic. Without --period, the latest."""
    from veilmark._stores import store_for
    from veilmark_engine.accounting import exact
    from veilmark_store.csv_text import write_csv
    from veilmark_store.published import WEIGHTING_NOTE, Published

    published = Published.find(store_for(store), name, period, revision)
    if statistic is None and len(published.manifest.statistics) > 1:
        raise BadInput(f"choose a --statistic: {', '.join(published.table_names)}")
    table = published.table(
        statistic or published.table_names[0], None if epsilon is None else exact(epsilon, "epsilon")
    )
    rows = [row for row in table.to_pylist() if region in (None, row["region"])]
    if region is not None and not rows:
        raise BadInput(f"{published.run} has no rows for region {region!r}")
    if withdrawal := published.withdrawal():
        notice(f"WARNING: {published.run} was withdrawn: {withdrawal.reason}")
    if as_json or output is Format.JSON:
        print_json(rows)
    elif output is Format.CSV:
        sys.stdout.write(write_csv(table.column_names, (row.values() for row in rows)))
    else:
        print_table(table.column_names, ([_cell(column, row[column]) for column in row] for row in rows))
        if published.manifest.unit:
            print(WEIGHTING_NOTE)


def _cell(column: str, value: object) -> object:
    if not isinstance(value, float):
        return value
    if column == "quantile":
        return f"{value * 100:g}%"
    if column in ("count", "margin") and abs(value) >= 1:
        return f"{value:,.1f}"
    return f"{value:,.0f}" if abs(value) >= 1e5 else f"{value:,.{3 if column in ('count', 'margin') else 6}g}"
