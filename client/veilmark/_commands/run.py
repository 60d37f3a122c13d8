import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from veilmark._terminal import BrokerOption, JsonOption, PeriodOption, StoreOption, print_json
from veilmark_engine.errors import BadInput

if TYPE_CHECKING:
    from veilmark_scheduler.pricing import Quote
    from veilmark_store.published import Published


def run(
    spec: Annotated[
        Path, typer.Argument(metavar="SPEC", help="The release's TOML spec or, with --server, also its name.")
    ],
    period: PeriodOption = None,
    revision: Annotated[int, typer.Option(help="Above 1: a new, charged answer beside the old.")] = 1,
    reason: Annotated[str | None, typer.Option(help="Why there is a new revision. It is published.")] = None,
    wait: Annotated[
        float | None,
        typer.Option(min=0, help="Seconds to wait for incomplete input. By default 0, or no limit with --server."),
    ] = None,
    processes: Annotated[int | None, typer.Option(min=1, help="The size of the local pool.")] = None,
    server: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Have this scheduler run it, and wait. Needs VEILMARK_TRIGGER_TOKEN."),
    ] = None,
    broker: BrokerOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Publish one period of a release. Running it again resumes it, or returns the same answer for free.

    --period 2025-01..2025-12 publishes a range, oldest first, and charges nothing unless all of it fits the budget.
    """

    def publish(label: str | None, *, warn: bool = False) -> dict[str, Any]:
        if server is not None:
            from veilmark_steward.run.remote import run_on_server

            return run_on_server(server, spec, label, revision, reason, wait, warn=warn)
        return _run_here(
            spec, store, label, revision, reason, warn=warn, broker=broker, processes=processes, wait=wait or 0
        )

    if period is not None and ".." in period:
        _backfill(_quote(spec, store, server, period, revision), publish, as_json=as_json)
    elif as_json:
        print_json(publish(period, warn=True))
    else:
        print_run(publish(period, warn=True))


def _quote(spec: Path, store: str | None, server: str | None, periods: str, revision: int) -> "Quote":
    if server is not None:
        from veilmark_steward.run.remote import quote_on_server

        return quote_on_server(server, spec, periods, revision)
    from veilmark_scheduler.pricing import quote
    from veilmark_steward.run.stores import release_and_store

    release, objects = release_and_store(spec, store)
    return quote(objects, release, periods, revision, scheduled=release.schedule is not None)


def _backfill(cost: "Quote", publish: Callable[[str], dict[str, Any]], *, as_json: bool) -> None:
    from veilmark_steward.run.backfill import backfill, describe

    print(describe(cost), file=sys.stderr if as_json else sys.stdout, flush=True)
    runs = []
    for summary in backfill(cost, publish):
        runs.append(summary)
        if not as_json:
            print_run(summary)
    if as_json:
        about = cost.model_dump(include={"release", "periods", "cost"})
        print_json({"status": "published", **about, "runs": runs, "budget": runs[-1]["budget"]})


def _run_here(
    spec: Path, store: str | None, period: str | None, revision: int, reason: str | None, *, warn: bool, **options: Any
) -> dict[str, Any]:
    from veilmark_steward.run.backfill import warn_of_revision
    from veilmark_steward.run.driving import drive
    from veilmark_steward.run.progress import TerminalObserver
    from veilmark_steward.run.stores import release_and_store
    from veilmark_store.periods import period_label
    from veilmark_store.runs.identity import RunId
    from veilmark_store.runs.records import RunRecords

    release, objects = release_and_store(spec, store)
    run_id = RunId(release.name, period_label(release, period), revision)
    if revision > 1 and not reason and not RunRecords(objects, run_id).names():
        raise BadInput("a new revision is charged again, so say why with --reason")
    if warn:
        warn_of_revision(objects, release, run_id)
    with TerminalObserver(objects.url) as observer:
        published, repeated = drive(objects, release, run_id, observer, reason=reason, spec_file=spec, **options)
    return run_summary(published, repeated)


def run_summary(published: "Published", repeated: bool) -> dict[str, Any]:
    from veilmark_store.ledger import Ledger

    manifest = published.manifest.model_dump(mode="json")
    location = f"{published.objects.url}/{published.run.published}"
    return {
        "status": "withdrawn" if published.withdrawal() else "published",
        **{key: manifest[key] for key in ("release", "period", "revision", "guarantee", "epsilon", "tiers")},
        "statistics": published.table_names,
        "repeated": repeated,
        "location": location,
        "reports": [f"{location}/{path}" for path in manifest["files"] if path.endswith("/report.html")],
        "budget": Ledger(published.objects, manifest["dataset"]).open_account().summary(),
    }


def print_run(summary: dict[str, Any]) -> None:
    budget, name = summary["budget"], "{release}/{period}/{revision}".format_map(summary)
    tiers = f"ε = {' + '.join(summary['tiers'])}, {summary['guarantee']}"
    if summary["repeated"]:
        print(f"{name} was already {summary['status']} ({tiers}). Nothing was charged.")
    else:
        print(f"Published {name} ({tiers}).")
    print(f"  Budget: dataset {budget['dataset']} has {budget['remaining']} left of {budget['budget']}")
    print(f"  Files:  {summary['location']}")
    for report in summary["reports"]:
        print(f"  Report: {report}")
