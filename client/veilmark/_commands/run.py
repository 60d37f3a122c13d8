from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from veilmark._terminal import BrokerOption, JsonOption, PeriodOption, StoreOption, print_json
from veilmark_engine.errors import BadInput

if TYPE_CHECKING:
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
    """Publish one period of a release. Running it again resumes it, or returns the same answer for free."""
    if server is not None:
        from veilmark_steward.run.remote import run_on_server

        summary = run_on_server(server, spec, period, revision, reason, wait)
    else:
        summary = _run_here(spec, store, period, revision, reason, broker=broker, processes=processes, wait=wait or 0)
    if as_json:
        print_json(summary)
    else:
        print_run(summary)


def _run_here(
    spec: Path, store: str | None, period: str | None, revision: int, reason: str | None, **options: Any
) -> dict[str, Any]:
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
