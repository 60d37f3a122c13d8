"""`veilmark mobility`: from a wage panel to a spec that is ready to run."""

import csv
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from veilmark._terminal import JsonOption, StoreOption, print_json
from veilmark_engine.errors import BadInput
from veilmark_steward.terminal import notice, print_table

if TYPE_CHECKING:
    from veilmark_steward.mobility import Outcome
    from veilmark_store.spec.dataset import CsvFormat


def _option(panel: str, metavar: str | None, help: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=help, rich_help_panel=panel, show_default=False)


def _column(help: str) -> Any:
    return _option("Columns", "COLUMN", help)


def mobility(
    data: Annotated[str, typer.Argument(metavar="DATA", help="Job-years: a Parquet or CSV file, folder or glob.")],
    worker: Annotated[str, _column("The worker's id.")],
    employer: Annotated[list[str], _column("The plant. Repeat it to add, say, the occupation.")],
    year: Annotated[str, _column("The year, as a whole number.")],
    wage: Annotated[str, _column("The wage to decompose.")],
    dataset: Annotated[str, _option("Release", "NAME", "The dataset to charge. Keep it for every refit.")],
    out: Annotated[Path, _option("Release", "DIR", "A folder for the spec and the confidential files.")],
    wage_is_log: Annotated[bool, _option("Columns", None, "The wage is a log already.", "--wage-is-log")] = False,
    hours: Annotated[str | None, _column("Hours, which pick the dominant job. By default, pay does.")] = None,
    unit_ids: Annotated[
        Literal["numbers", "text"] | None, _option("Columns", None, "Whether the units 007 and 7 are one, or two.")
    ] = None,
    covariate: Annotated[list[str] | None, _column("A number that varies over time. May be repeated.")] = None,
    region: Annotated[str | None, _column("Publish a table for each region of the new job.")] = None,
    regions: Annotated[str | None, _option("Release", "A,B,...", "The public list of regions.")] = None,
    years: Annotated[str | None, _option("Panel", "YEARS", "The years to use: 2003-2010 or 1999,2001.")] = None,
    min_plant_size: Annotated[int, _option("Panel", "N", "Leave out plants with fewer workers a year.")] = 1,
    sample: Annotated[float, _option("Panel", "SHARE", "Take each worker's new jobs with this probability.")] = 1.0,
    classification: Annotated[
        str | None, _option("Panel", "PATH", "Use this classification folder, or this file of employer effects.")
    ] = None,
    employers: Annotated[
        str | None, _option("Method", "LIST", "A public list of the employers. It also gives a spec of flows.")
    ] = None,
    nodes: Annotated[str | None, _option("Method", "COLUMN", "The list's column that the flows run between.")] = None,
    node_groups: Annotated[
        str | None, _option("Method", "COLUMN", "The list's column that groups those nodes.")
    ] = None,
    classify: Annotated[
        Literal["frozen", "private"],
        _option(
            "Method", None, "Class employers by an unprotected fit (the default), or by a run that is charged now."
        ),
    ] = "frozen",
    protect: Annotated[
        Literal["workers", "employers"], _option("Method", None, "The unit of privacy. By default, workers.")
    ] = "workers",
    histories: Annotated[
        bool, _option("Method", None, "Publish synthetic worker-years in place of the table.", "--histories")
    ] = False,
    allow_small: Annotated[
        bool, _option("Method", None, "Buy private classes for a panel that is too small for them.", "--allow-small")
    ] = False,
    epsilon: Annotated[
        list[str] | None, _option("Release", "E", "ε of all steps; repeat for tiers. Default 1.")
    ] = None,
    budget: Annotated[str | None, _option("Release", "E", "The dataset's budget. Default: its ledger's, or 5.")] = None,
    match_sd: Annotated[float, _option("Release", "SD", "A public figure for the spread of match effects.")] = 1.0,
    max_weight: Annotated[int | None, _option("Release", "N", "A unit's largest weight.")] = None,
    header: Annotated[str | None, _option("CSV", "A,B,...", "Column names, for a file that has none.")] = None,
    delimiter: Annotated[str | None, _option("CSV", "CHAR", "The field separator.")] = None,
    decimal: Annotated[str | None, _option("CSV", "CHAR", "The decimal mark.")] = None,
    encoding: Annotated[str | None, _option("CSV", "NAME", "Such as cp1252. Default UTF-8.")] = None,
    skip_rows: Annotated[int | None, _option("CSV", "N", "Lines above the header.")] = None,
    missing: Annotated[list[str] | None, _option("CSV", "TEXT", "Text for a missing value. May be repeated.")] = None,
    quote: Annotated[str | None, _option("CSV", "CHAR", "The character around a cell; '' if none is quoted.")] = None,
    escape: Annotated[str | None, _option("CSV", "CHAR", "The character before a quote in a cell.")] = None,
    multiline: Annotated[
        bool, typer.Option("--multiline", help="A line inside quotes is never a row.", rich_help_panel="CSV")
    ] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Decompose a wage panel, and write a spec that publishes its job moves. Only --classify private is charged now."""
    from veilmark_steward.mobility import Options, prepare_release

    options = Options(
        data=data,
        out=out,
        dataset=dataset,
        worker=worker,
        employer=tuple(employer),
        year=year,
        wage=wage,
        wage_is_log=wage_is_log,
        hours=hours,
        unit_ids=unit_ids,
        covariates=tuple(covariate or ()),
        region=region,
        regions=_listed(regions),
        years=_years(years),
        min_plant_size=min_plant_size,
        sample=sample,
        match_sd=match_sd,
        classification=classification,
        employers=employers,
        nodes=nodes,
        node_groups=node_groups,
        classify=classify,
        protect=protect,
        histories=histories,
        allow_small=allow_small,
        epsilon=tuple(epsilon or ()),
        budget=budget,
        max_weight=max_weight,
        store=store,
        default_store=Path("veilmark-store"),
        csv=_csv_format(
            header=_listed(header) or None,
            delimiter="\t" if delimiter == r"\t" else delimiter,
            decimal=decimal,
            encoding=encoding,
            skip_rows=skip_rows,
            missing=missing,
            quote=quote,
            escape=escape,
            multiline=multiline,
        ),
    )
    outcome = prepare_release(options, notice)
    (_print_json if as_json else _print_text)(outcome, dataset)


def _listed(text: str | None) -> tuple[str, ...]:
    return tuple(item.strip() for line in csv.reader((text or "").splitlines(), skipinitialspace=True) for item in line)


def _years(text: str | None) -> tuple[int, ...]:
    years: set[int] = set()
    for part in _listed(text):
        span = re.fullmatch(r"([0-9]{1,4})(?: *[-–:] *([0-9]{1,4}))?", part)
        if not span or int(span[2] or span[1]) < int(span[1]):
            raise BadInput(f"--years takes whole years and spans, such as 1999,2003-2010, not {part!r}.")
        years.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return tuple(sorted(years))


def _csv_format(**settings: object) -> "CsvFormat":
    from pydantic import ValidationError

    from veilmark_store.spec.dataset import CsvFormat

    try:
        return CsvFormat.model_validate({key: value for key, value in settings.items() if value is not None})
    except ValidationError as invalid:
        error = invalid.errors()[0]
        flag = "--" + str(error["loc"][0]).replace("_", "-")
        raise BadInput(f"{flag}: {error['msg'].removeprefix('Value error, ')}") from None


def _print_json(outcome: "Outcome", dataset: str) -> None:
    fit = outcome.table1
    table1 = None if fit is None else fit.astype(object).where(fit.notna(), None).to_dict("index")
    places = {"release": outcome.release, "dataset": dataset, "spec": outcome.spec, "store": outcome.store}
    others = {"flows_spec": outcome.flows_spec, "classes_release": outcome.classes_release}
    print_json({**places, **others, **outcome.counts, "table1": table1})


def _print_text(outcome: "Outcome", dataset: str) -> None:
    print("Confidential, for the steward only: exact figures, with no noise.")
    print(", ".join(f"{count:,} {kind.replace('_', '-')}" for kind, count in outcome.counts.items()) + "\n")
    if outcome.table1 is not None:
        rows = [
            [name, *("" if value != value else f"{value:z.3f}" for value in figures[: position + 3])]
            for position, (name, *figures) in enumerate(outcome.table1.itertuples())
        ]
        print_table(["", "mean", "std", "wage", "xβ", "worker", "employer", "residual"], rows)
        print()
    if outcome.classes_release:
        cost = f"ε = {outcome.classes_epsilon.normalize():f}"
        print(f"The classes are published as {outcome.classes_release}, which was charged {cost} once.")
    print(f"The release {outcome.release} will be charged to the dataset {dataset} in {outcome.store}.")
    print(f"Publish it with: veilmark run {shlex.quote(str(outcome.spec))}")
    if outcome.flows_spec:
        print(f"For flows too, at a charge of their own: veilmark run {shlex.quote(str(outcome.flows_spec))}")
