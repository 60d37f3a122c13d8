"""`veilmark regions`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from veilmark._terminal import JsonOption, PeriodOption, StoreOption, print_json
from veilmark_engine.errors import BadInput

if TYPE_CHECKING:
    from veilmark_steward.regions.files import Layout


def _option(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, show_default=False)


def regions(
    places: Annotated[
        Path,
        typer.Argument(
            metavar="PLACES",
            help="A public CSV or Parquet file with codes, and perhaps lat, lon, count, country and state; "
            "a GeoNames dump; or 'us' for every US zip.",
        ),
    ],
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="Where to write the code,region map.")],
    minimum: Annotated[float | None, _option("--minimum", "N", "What each region must count; 7 by default.")] = None,
    spec: Annotated[Path | None, _option("--spec", "SPEC", "Size for its weakest box plot and tier.")] = None,
    weight_per_count: Annotated[
        float | None,
        _option("--weight-per-count", "W", "With --spec: what one count weighs; 0.5 for an office."),
    ] = None,
    unit: Annotated[
        str | None, _option("--unit", "COLUMN", "With --spec: each row's brokerage, to weigh it as a run does.")
    ] = None,
    allow_short: Annotated[
        bool, _option("--allow-short", None, "Make a country or state under the minimum one region.")
    ] = False,
    method: Annotated[str, _option("--method", "compact|greedy", "By default, compact.")] = "compact",
    within_state: Annotated[
        bool, _option("--within-state", None, "Let no region cross a state line, and write a state column for levels.")
    ] = False,
    previous: Annotated[Path | None, _option("--previous", "MAP", "Keep its unchanged regions' names.")] = None,
    keep_borders: Annotated[
        bool, _option("--keep-borders", None, "With --previous: redraw only the regions that need it.")
    ] = False,
    with_centres: Annotated[bool, _option("--with-centres", None, "Add lat and lon, for reports.")] = False,
    no_picture: Annotated[bool, _option("--no-picture", None, "Write no PNG beside the map.")] = False,
    count_from: Annotated[
        Path | None, _option("--count-from", "SPEC", "Count its dataset's units, in a charged run.")
    ] = None,
    epsilon: Annotated[str | None, _option("--epsilon", "E", "What the run of --count-from costs.")] = None,
    per: Annotated[str | None, _option("--per", "COLUMN", "In that run, count these in place of units.")] = None,
    revision: Annotated[int, _option("--revision", "N", "Count the period again, and pay again.")] = 1,
    reason: Annotated[str | None, _option("--reason", "TEXT", "Why there is a new revision.")] = None,
    period: PeriodOption = None,
    count: Annotated[
        str | None, _option("--count", "COLUMN", "PLACES' counts; by default 'count', else 1 per row.")
    ] = None,
    code: Annotated[
        str | None, _option("--code", "COLUMN", "PLACES' codes; by default 'code', 'zip' or the like.")
    ] = None,
    centres: Annotated[
        list[Path] | None,
        _option("--centres", "FILE", "A code,lat,lon file, GeoNames dump or 'us'; repeatable."),
    ] = None,
    delimiter: Annotated[str | None, _option("--delimiter", "C", "The character between fields.")] = None,
    decimal: Annotated[str | None, _option("--decimal", ".|,", "The decimal mark.")] = None,
    encoding: Annotated[str, _option("--encoding", "NAME", "PLACES' encoding; by default utf-8.")] = "utf-8",
    skip_rows: Annotated[int, _option("--skip-rows", "N", "Lines above the header.")] = 0,
    header: Annotated[str | None, _option("--header", "A,B,C", "The columns, if no line names them.")] = None,
    missing: Annotated[list[str] | None, _option("--missing", "TEXT", "Means no value; repeatable.")] = None,
    quote: Annotated[str, _option("--quote", "C", "The character around a cell; '' if none is quoted.")] = '"',
    escape: Annotated[str | None, _option("--escape", "C", "The character before a quote in a cell.")] = None,
    multiline: Annotated[bool, typer.Option("--multiline", help="A line inside quotes is never a row.")] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Group postcodes into regions large enough to carry a box plot."""
    from veilmark_steward.regions.counting import CountRun
    from veilmark_steward.regions.job import Job

    counting_options = (epsilon, per, period, reason, revision != 1)
    _refuse_any(
        {
            "give --minimum or --spec, not both": minimum is not None and spec,
            "--weight-per-count and --unit need --spec": (weight_per_count is not None or unit) and not spec,
            "--keep-borders needs --previous": keep_borders and not previous,
            "--count-from needs --epsilon, which is charged to the dataset": count_from and not epsilon,
            "--epsilon, --per, --period and --revision need --count-from": any(counting_options) and not count_from,
            "counts come from PLACES (--count, --unit) or from --count-from, not both": (count or unit) and count_from,
        }
    )
    counting = None
    if count_from and epsilon:
        counting = CountRun(
            spec=count_from, epsilon=epsilon, per=per, period=period, revision=revision, reason=reason, store=store
        )
    csv: dict[str, Any] = {"delimiter": delimiter, "decimal": decimal, "encoding": encoding, "skip_rows": skip_rows}
    csv |= {"header": header.split(",") if header else None, "missing": missing or []}
    csv |= {"quote": quote, "escape": escape, "multiline": multiline}
    summary = Job(
        places=places,
        layout=_layout({"code": code, "count": count, "unit": unit}, csv),
        centres=centres or [],
        counting=counting,
        minimum=minimum,
        spec=spec,
        weight_per_count=weight_per_count,
        method=method,
        within_state=within_state,
        allow_short=allow_short,
        previous=previous,
        keep_borders=keep_borders,
        out=out,
        with_centres=with_centres,
        picture=not no_picture,
    ).carry_out()
    (print_json if as_json else _print_summary)(summary)


def _refuse_any(faults: dict[str, object]) -> None:
    for message, found in faults.items():
        if found:
            raise BadInput(message)


def _layout(columns: dict[str, str | None], csv: dict[str, Any]) -> "Layout":
    from pydantic import ValidationError

    from veilmark_steward.regions.files import Layout
    from veilmark_store.spec.dataset import CsvFormat

    try:
        return Layout({role: header for role, header in columns.items() if header}, CsvFormat(**csv))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        flag = str(error["loc"][0]).replace("_", "-")
        raise BadInput(f"--{flag}: {error['msg'].removeprefix('Value error, ')}") from None


def _print_summary(summary: dict[str, Any]) -> None:
    lines = [
        "Put {codes:,} codes into {regions:,} regions, with a minimum of {minimum:,g}.",
        "They count {smallest:,g} to {largest:,g}, with a median of {median:,g}; "
        "the mean distance to a region's centre is {mean_km:,g} km.",
    ]
    if summary["sized_for"]:
        lines.append(
            "Sized for {sized_for[statistic]} at ε = {sized_for[epsilon]}, which needs a weight of "
            "{sized_for[weight]:,g}, at {sized_for[weight_per_count]:g} for each count."
        )
    if summary["counted_by"]:
        lines.append("The counts come from {counted_by[release]}, charged once at ε = {counted_by[epsilon]}.")
    if summary["names_kept"] is not None:
        lines.append("{names_kept:,} regions are unchanged and keep their names.")
    lines += ["Map: {map}", *(["Picture: {picture}"] if summary["picture"] else [])]
    print("\n".join(lines).format_map(summary))
