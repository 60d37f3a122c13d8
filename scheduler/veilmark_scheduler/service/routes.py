"""The routes under /v1. A caller names things; no path, key or spec is ever taken from one."""

import logging
import mimetypes
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from veilmark_scheduler.service.access import Reader, Service, Triggerer, allowed_tier, held_to_tier
from veilmark_scheduler.service.core import Scheduler
from veilmark_scheduler.service.overview import overview
from veilmark_scheduler.service.replies import (
    MAX_REASON,
    Budget,
    Problem,
    ReleaseSummary,
    Results,
    RunDetail,
    RunOrder,
    RunSummary,
)
from veilmark_scheduler.service.tokens import Caller
from veilmark_store.errors import BadInput, NotFound, Unavailable
from veilmark_store.published import WEIGHTING_NOTE, Published
from veilmark_store.runs.identity import MAX_REVISION, check_names
from veilmark_store.runs.records import RunRecords
from veilmark_store.runs.status import RunStatus, State
from veilmark_store.spec.fields import amount, decimal_text

log = logging.getLogger("veilmark.scheduler")

_PROBLEMS = {
    401: "No valid token.",
    403: "The token may not do that.",
    404: "No such release, run, statistic, tier or dataset.",
    422: "A name or a parameter cannot be used.",
    503: "The store does not answer. Try again.",
}
_RUN = "/releases/{name}/runs/{period}"
# A report is shown in an origin of its own, where it can reach neither the network nor the token.
_FILE_POLICY = (
    "sandbox allow-scripts; default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:"
)

router = APIRouter(
    prefix="/v1", responses={code: {"model": Problem, "description": text} for code, text in _PROBLEMS.items()}
)
Revision = Annotated[int | None, Query(ge=1, le=MAX_REVISION, description="By default, the newest.")]


@router.put(
    _RUN,
    status_code=202,
    response_description="Started, or started again after a failure.",
    responses={200: {"model": RunDetail, "description": "Found: under way, or over."}},
)
def start_run(
    caller: Triggerer,
    service: Service,
    request: Request,
    response: Response,
    name: str,
    period: str,
    revision: Annotated[int, Query(ge=1, le=MAX_REVISION, description="Above 1: a new, charged answer.")] = 1,
    reason: Annotated[str | None, Query(max_length=MAX_REASON, description="Needed for a new revision.")] = None,
    order: RunOrder | None = None,
) -> RunDetail:
    """Start a run, or find it. Repeating the call never charges twice."""
    _check_parameters(request, "revision", "reason")
    given = reason or (order.reason if order else None) or ""
    status, started = service.trigger(name, period, revision, given.strip() or None)
    response.status_code = 202 if started else 200
    return _detail(service, caller, status)


@router.get(_RUN)
def get_run(caller: Reader, service: Service, name: str, period: str, revision: Revision = None) -> RunDetail:
    """A run's status, with its progress or the cause of its failure."""
    return _detail(service, caller, _status(service, name, period, revision))


@router.post(f"{_RUN}/cancel", responses={409: {"model": Problem, "description": "The run is published."}})
def cancel_run(
    caller: Triggerer, service: Service, request: Request, name: str, period: str, revision: Revision = None
) -> RunDetail:
    """Stop a run that is not published, for good. What it was charged is not refunded."""
    _check_parameters(request, "revision")
    run = _status(service, name, period, revision).run
    RunRecords(service.watch_of(name).objects, run).cancel()
    log.info("run_cancelled", extra={"run": str(run)})
    return _detail(service, caller, _status(service, name, period, run.revision))


@router.get(f"{_RUN}/results/{{statistic}}")
def get_results(
    caller: Reader,
    service: Service,
    name: str,
    period: str,
    statistic: str,
    revision: Revision = None,
    epsilon: Annotated[str | None, Query(description="One tier. By default, all that the token may read.")] = None,
    region: Annotated[str | None, Query(description="One region. By default, all.")] = None,
) -> Results:
    """A published statistic's rows. Without a revision, the newest that is published."""
    tier = allowed_tier(caller, None if epsilon is None else amount(epsilon, "epsilon"))
    published = _published(service, name, period, revision)
    rows = [row for row in service.view.rows(published, statistic, tier) if region in (None, row["region"])]
    if region is not None and not rows:
        raise NotFound(f"{published.run} has no rows for region {region[:100]!r}")
    withdrawal, weighted = published.withdrawal(), published.manifest.unit is not None
    return Results(
        **published.manifest.model_dump(include={"release", "period", "revision", "guarantee"}),
        statistic=statistic,
        status="withdrawn" if withdrawal else "published",
        withdrawn=withdrawal is not None,
        withdrawal_reason=withdrawal.reason if withdrawal else None,
        weighted=weighted,
        note=WEIGHTING_NOTE if weighted else None,
        rows=rows,
    )


@router.get(f"{_RUN}/files/{{path:path}}", response_class=Response, response_description="The file.")
def get_file(
    caller: Reader, service: Service, name: str, period: str, path: str, revision: Revision = None
) -> Response:
    """A file that the run's manifest lists, such as `1/statement.txt`."""
    published = _published(service, name, period, revision)
    if caller.tier is not None and path not in _files(caller, published) and path in published.manifest.files:
        raise held_to_tier(caller.tier)
    if path not in _files(caller, published):
        raise NotFound(f"{published.run} has no such file")
    status = "withdrawn" if published.withdrawal() else "published"
    return Response(
        published.file(path),
        media_type=mimetypes.guess_type(path)[0] or "application/octet-stream",
        headers={"Content-Security-Policy": _FILE_POLICY, "Veilmark-Status": status},
    )


@router.get("/releases")
def list_releases(_: Reader, service: Service) -> list[ReleaseSummary]:
    """The releases that the scheduler holds."""
    return [ReleaseSummary.of(held.release) for held in service.catalog.held.values()]


@router.get("/releases/{name}")
def get_release(_: Reader, service: Service, name: str) -> ReleaseSummary:
    """One of them."""
    return ReleaseSummary.of(service.catalog.find(name).release)


@router.get("/releases/{name}/runs")
def list_runs_of_release(_: Reader, service: Service, name: str, status: State | None = None) -> list[RunSummary]:
    """A release's runs, by period and revision."""
    found = _runs(service, name, None)
    if not found:
        service.catalog.find(name)
    return [RunSummary(**summary(service, each)) for each in found if status in (None, each.state)]


@router.get("/runs")
def list_runs(_: Reader, service: Service, status: State | None = None) -> list[RunSummary]:
    """The runs of all releases."""
    state = overview(service)
    if state.store_troubles:
        raise Unavailable(state.store_troubles[0])
    return [RunSummary(**summary(service, each)) for each in state.runs if status in (None, each.state)]


@router.get("/datasets/{dataset}/budget")
def get_budget(_: Reader, service: Service, dataset: str) -> Budget:
    """What a dataset has spent, by release, and what it has left."""
    check_names(dataset)
    watch = service.watch_of_dataset(dataset)
    watch.check()
    return Budget(**watch.budget(dataset))


def summary(service: Scheduler, status: RunStatus) -> dict[str, Any]:
    delay = service.delay_of(status.run) if status.state in ("queued", "running") else None
    return status.summary() | ({"cause": delay, "next_step": "The scheduler keeps trying."} if delay else {})


def _check_parameters(request: Request, *known: str) -> None:
    """A mistyped revision must not start or cancel another run than the one that was meant."""
    if unknown := request.query_params.keys() - set(known):
        raise BadInput(f"there is no parameter {min(unknown)[:100]!r}; this route takes {' and '.join(known)}")


def _runs(service: Scheduler, name: str, period: str | None) -> list[RunStatus]:
    check_names(name)
    watch = service.watch_of(name)
    watch.check()
    return watch.statuses.all(name, period)


def _status(service: Scheduler, name: str, period: str, revision: int | None) -> RunStatus:
    watch = service.watch_of(name)
    watch.check()
    return watch.statuses.one(name, period, revision)


def _published(service: Scheduler, name: str, period: str, revision: int | None) -> Published:
    watch = service.watch_of(name)
    watch.check()
    return Published.find(watch.objects, name, period, revision)


def _detail(service: Scheduler, caller: Caller, status: RunStatus) -> RunDetail:
    if status.state not in ("published", "withdrawn"):
        return RunDetail(**summary(service, status))
    published = Published.of(service.watch_of(status.run.release).objects, status.run)
    manifest = published.manifest
    return RunDetail(
        **status.summary(),
        **manifest.model_dump(mode="json", include={"dataset", "guarantee", "epsilon"}),
        tiers=[decimal_text(tier) for tier in manifest.tiers if caller.tier in (None, tier)],
        statistics=published.table_names,
        files=_files(caller, published),
    )


def _files(caller: Caller, published: Published) -> list[str]:
    folder = "" if caller.tier is None else f"{decimal_text(caller.tier)}/"
    return [path for path in published.manifest.files if path.startswith(folder)]
