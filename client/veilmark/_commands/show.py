from typing import TYPE_CHECKING, Annotated

import typer

from veilmark._row_output import Format, FormatOption, print_rows
from veilmark._terminal import JsonOption, PeriodOption, StoreOption, print_json
from veilmark_engine.errors import BadInput
from veilmark_steward.terminal import GUARANTEE_NOTES, notice, printable

if TYPE_CHECKING:
    import pyarrow as pa

    from veilmark_store.published import Published

_MARGINS = {
    "quantiles": "A margin is in percentile points: nine times in ten, the noise moved the value's rank by no more.",
    "other": "Nine times in ten, the noise moved a figure by no more than its margin.",
}
_STATUSES = {
    "too_few_units": "too_few_units: the value is withheld, because its margin is too wide or it could be noise alone.",
    "all_regions": "all_regions: the region's own value is withheld, and this is the one for all regions together.",
    "estimated": "estimated: the figure rests more on the wider area and earlier periods than on the region's rows.",
    "modelled": "modelled: estimated from others, with no margin; how its columns relate may not have been measured.",
}


def show(
    name: Annotated[str, typer.Argument(help="The release's name.")],
    period: PeriodOption = None,
    statistic: Annotated[str | None, typer.Option(help="Needed if the release has several.")] = None,
    epsilon: Annotated[str | None, typer.Option(help="One tier. By default, all.")] = None,
    revision: Annotated[int | None, typer.Option(help="By default, the newest.")] = None,
    region: Annotated[str | None, typer.Option(help="One region, by name or by a code in it. By default, all.")] = None,
    level: Annotated[str | None, typer.Option(help="One level, such as state. By default, all.")] = None,
    place: Annotated[
        str | None, typer.Option(metavar="VALUE", help="Say where a figure such as '$1,250,000' lies in --region.")
    ] = None,
    origins: Annotated[
        list[str] | None, typer.Option("--from", metavar="A,B", help="For flows: the moves from these nodes or groups.")
    ] = None,
    destinations: Annotated[
        list[str] | None, typer.Option("--to", metavar="A,B", help="And to these. One left out is all the other nodes.")
    ] = None,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print a published statistic, or place your own figure among its quantiles. Without --period, the latest."""
    from veilmark_engine.accounting import exact
    from veilmark_steward.run.stores import store_for
    from veilmark_store.placing import quantile_statistic
    from veilmark_store.published import Published
    from veilmark_store.published_regions import PublishedRegions

    published = Published.find(store_for(store), name, period, revision)
    tier = None if epsilon is None else exact(epsilon, "epsilon")
    if (origins or destinations) and place is None:
        from veilmark_steward.cuts import cut_table, flows_statistic, typed_names

        statistic = flows_statistic(published, statistic)
        first, second = (typed_names(texts) if texts else None for texts in (origins, destinations))
        table = cut_table(published, statistic, first, second, tier)
    else:
        statistic = (_statistic if place is None else quantile_statistic)(published, statistic)
        table = published.table(statistic, tier)
    if level is not None or region is not None:
        known = PublishedRegions(published)
        table = known.select(table, known.chosen(region, level))
    if withdrawal := published.withdrawal():
        notice(f"WARNING: {published.run} was withdrawn: {printable(withdrawal.reason)}")
    output = Format.JSON if as_json else output
    if place is None:
        _print_rows(published, statistic, table, output)
    else:
        _print_places(published, statistic, table, place, output)
    # Kept out of what a program reads.
    remark = print if output is Format.TABLE else notice
    for note in _notes(published):
        remark(note)


def _statistic(published: "Published", given: str | None) -> str:
    if given is None and len(published.manifest.statistics) > 1:
        raise BadInput(f"choose a --statistic: {', '.join(published.table_names)}")
    return given or next(iter(published.manifest.statistics))


def _print_rows(published: "Published", statistic: str, table: "pa.Table", output: Format) -> None:
    print_rows(f"{statistic} in {published.run}", table, output)
    if output is Format.TABLE and "status" in table.column_names:
        if "margin" in table.column_names and table["margin"].null_count < len(table):
            print(_MARGINS["quantiles" if "quantile" in table.column_names else "other"])
        for status in sorted(set(table["status"].unique().to_pylist()) & set(_STATUSES)):
            print(_STATUSES[status])


def _print_places(published: "Published", statistic: str, table: "pa.Table", typed: str, output: Format) -> None:
    from veilmark_steward.placing.one_figure import placings, sentences
    from veilmark_store.placing.typed_figures import parse_figure

    value = parse_figure(typed)
    if len(table["region"].unique()) > 1:
        raise BadInput("--place needs a --region: its name, or a code in it")
    if output is Format.CSV:
        raise BadInput("--place answers in words, or in JSON with --json")
    tiers = placings(value, table)
    if output is Format.JSON:
        manifest = published.manifest
        about = {"run": str(published.run), "statistic": statistic, "guarantee": manifest.guarantee}
        print_json([about | {"weighted": manifest.weighted} | placed for placed in tiers])
    else:
        print(f"{statistic} in {published.run}", *("\n".join(sentences(placed)) for placed in tiers), sep="\n\n")
        print()


def _notes(published: "Published") -> list[str]:
    from veilmark_store.published import WEIGHTING_NOTE

    manifest = published.manifest
    notes = [WEIGHTING_NOTE] if manifest.weighted else []
    if manifest.unit is None:
        notes.append("Each unit is one row, so all are weighted equally.")
    if manifest.guarantee != "pure":
        delta = f" The release's δ is {float(manifest.delta):g}." if manifest.delta else ""
        notes.append(f"The guarantee is {GUARANTEE_NOTES[manifest.guarantee]}.{delta}")
    return notes
