import sys
from pathlib import Path
from typing import Annotated

import typer

from veilmark._row_output import Format, FormatOption, print_rows
from veilmark._terminal import JsonOption, PeriodOption, StoreOption
from veilmark_steward.terminal import notice, printable

_BASES = {
    "estimated": "rest on estimated quantiles, which lean on the wider area and on earlier periods",
    "all_regions": "are placed among all regions together, because their region's quantiles are withheld",
    "withheld": "have no rank, because their region's quantiles are withheld",
    "unknown_region": "have no rank, because their region or category is missing or not in the release",
    "no_value": "have no rank, because they have no value",
}


def place(
    name: Annotated[str, typer.Argument(help="The release's name.")],
    file: Annotated[Path, typer.Argument(help="CSV or Parquet, with the columns region and value.")],
    statistic: Annotated[str | None, typer.Option(help="Needed if the release has several of quantiles.")] = None,
    period: PeriodOption = None,
    revision: Annotated[int | None, typer.Option(help="By default, the newest.")] = None,
    epsilon: Annotated[str | None, typer.Option(help="One tier. By default, the most accurate.")] = None,
    region: Annotated[str | None, typer.Option(help="One region for all rows, in place of the column.")] = None,
    level: Annotated[
        str | None, typer.Option(help="Place each row in its region of this level, such as state.")
    ] = None,
    output: FormatOption = Format.CSV,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print a file of your own figures with each one's rank in its region, and a 90% range. It costs no ε."""
    from veilmark._place import tier_of
    from veilmark_steward.placing.lists import BASIS, as_table, place_frame, read_figures
    from veilmark_steward.run.stores import store_for
    from veilmark_store.placing import quantile_statistic, range_note
    from veilmark_store.published import Published
    from veilmark_store.spec.fields import decimal_text

    published = Published.find(store_for(store), name, period, revision)
    statistic, tier = quantile_statistic(published, statistic), tier_of(published, epsilon)
    placed = place_frame(published, statistic, tier, read_figures(file), region, level)
    if withdrawal := published.withdrawal():
        notice(f"WARNING: {published.run} was withdrawn: {printable(withdrawal.reason)}")
    title = f"{statistic} in {published.run}, ε = {decimal_text(tier)}"
    print_rows(title, as_table(placed), Format.JSON if as_json else output)
    sys.stdout.flush()
    notice(f"Placed among {title}. {range_note(published, statistic)}")
    for basis, rows in placed[BASIS].value_counts().items():
        if basis in _BASES:
            notice(f"{rows:,} of {len(placed):,} rows {_BASES[str(basis)]}.")
