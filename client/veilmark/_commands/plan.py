from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from veilmark._terminal import JsonOption, PeriodOption, SpecArgument, StoreOption, print_json
from veilmark_engine.errors import BadInput
from veilmark_steward.terminal import notice

if TYPE_CHECKING:
    from veilmark_scheduler.pricing import Quote
    from veilmark_store.spec import Release


def plan(
    spec: SpecArgument,
    period: PeriodOption = None,
    revision: Annotated[int, typer.Option(help="Above 1: a new, charged answer beside the old.")] = 1,
    units: Annotated[int, typer.Option(min=1, max=10**12, help="Expect margins for a region of so many units.")] = 100,
    rows_per_unit: Annotated[float, typer.Option(help="A unit's weight in that region, up to max_weight.")] = 1,
    target_margin: Annotated[
        float | None, typer.Option(help="Show the ε or the units that it takes: points for box plots, else counts.")
    ] = None,
    years: Annotated[
        int | None, typer.Option(min=1, max=50, help="Show the largest ε that lasts so long, by kind of budget.")
    ] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what a run and a year of runs cost, when the budget runs out, and the margins to expect.

    It reads no rows and writes nothing.
    """
    from veilmark_scheduler.pricing import quote
    from veilmark_steward.forecast.costs import forecast
    from veilmark_steward.forecast.expectations import expectations
    from veilmark_steward.forecast.text import print_plan
    from veilmark_steward.forecast.years_text import print_years
    from veilmark_steward.run.stores import release_and_store
    from veilmark_store.runs.identity import RunId

    for flag, number in (("--rows-per-unit", rows_per_unit), ("--target-margin", target_margin)):
        if number is not None and not 1e-6 <= number <= 1e12:
            raise BadInput(f"{flag} must be a number from 0.000001 to 1e12")
    release, objects = release_and_store(spec, store)
    specs = list(_specs_beside(spec, objects.url))
    if period is not None and ".." in period:
        if years is not None:
            raise BadInput("--years starts from one --period, not from a range")
        scheduled = release.schedule is not None
        _print_quote(quote(objects, release, period, revision, scheduled=scheduled, specs=specs), as_json=as_json)
        return
    found = forecast(objects, release, period, revision, specs)
    summary: dict[str, Any] = found.summary | {"accuracy": expectations(release, units, rows_per_unit, target_margin)}
    if years is not None:
        from veilmark_steward.forecast.years import Region, plan_years

        run, region = RunId.parse(summary["run"]), Region(units, rows_per_unit, target_margin)
        summary["years"] = plan_years(objects, release, run, years, region, specs)
    if summary["revision_warning"]:
        notice(f"WARNING: {summary['revision_warning']}")
    if as_json:
        print_json(summary | {"exit_code": found.refusal.exit_code if found.refusal else 0})
    else:
        print_plan(summary)
        if years is not None:
            print_years(summary["years"], summary["budget"]["budget"])
    if found.refusal:
        notice(f"veilmark: {found.refusal}")
        raise typer.Exit(found.refusal.exit_code)


def _print_quote(cost: "Quote", *, as_json: bool) -> None:
    from veilmark_steward.run.backfill import describe
    from veilmark_store.errors import OverBudget

    code = OverBudget.exit_code if cost.refusal else 0
    if as_json:
        print_json({"status": "over_budget" if code else "ready", **cost.model_dump(), "exit_code": code})
    else:
        print(describe(cost))
    if cost.refusal or cost.warning:
        notice(f"veilmark: {cost.refusal}" if cost.refusal else f"WARNING: {cost.warning}")
    raise typer.Exit(code)


def _specs_beside(spec: Path, store: str) -> Iterator["Release"]:
    """The folder's other specs that may use this store. A file that is not a valid spec cannot spend."""
    from veilmark_store.locations import resolve
    from veilmark_store.spec import load_spec

    for path in sorted(spec.parent.glob("*.toml")):
        with suppress(BadInput):
            if path.name != spec.name and resolve((release := load_spec(path)).dataset.store or store) == store:
                yield release
