from typing import Annotated

import typer

from veilmark._row_output import Format, FormatOption, print_rows
from veilmark._terminal import JsonOption, StoreOption
from veilmark_engine.errors import BadInput
from veilmark_steward.terminal import notice, printable

_HOW_TO_READ = (
    "trend filters the noise out of this period's figure and the earlier ones, and change is its move since the period "
    "before.\nBoth have 90% intervals. Where that of change includes zero, the move may be chance."
)


def series(
    name: Annotated[str, typer.Argument(help="The release's name.")],
    statistic: Annotated[str | None, typer.Option(help="Needed if the release has several.")] = None,
    epsilon: Annotated[str | None, typer.Option(help="One tier. By default, all.")] = None,
    region: Annotated[str | None, typer.Option(help="One region, by name or by a code in it. By default, all.")] = None,
    level: Annotated[str | None, typer.Option(help="One level, such as state. By default, all.")] = None,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print a statistic over all published periods, with each figure's trend. It costs no ε."""
    from veilmark._series import published_runs, selection
    from veilmark_store.series import read_series

    runs = published_runs(name, store)
    names = list(dict.fromkeys(each for run in runs for each in run.manifest.statistics))
    if statistic is None and len(names) > 1:
        raise BadInput(f"choose a --statistic: {', '.join(names)}")
    statistic, output = statistic or names[0], Format.JSON if as_json else output
    table = read_series(runs, statistic, selection(epsilon, region, level))
    for run in runs:
        if withdrawal := run.withdrawal():
            notice(f"WARNING: {run.run} was withdrawn, and is left out of the trend: {printable(withdrawal.reason)}")
    print_rows(f"{statistic} in {name}", table, output)
    if output is Format.TABLE:
        print(_HOW_TO_READ)
